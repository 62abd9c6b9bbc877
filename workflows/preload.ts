/** Runs once in the context that all workflows share, and what it loads is shared too: no module may keep state. */
import './index.js';

// For the `__stack_trace` query the SDK formats a stack for every promise. At V8's default of ten frames, that is the
// largest cost of a workflow task. Two frames still say where an error was thrown.
Error.stackTraceLimit = 2;
