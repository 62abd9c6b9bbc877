// `npm start [-- FILE]`: from a fresh clone to a running demo.
import './prepare.js';

// npm runs scripts in the package's folder, but FILE is relative to where the user typed the command.
process.chdir(process.env.INIT_CWD ?? '.');
process.argv.splice(2, 0, 'demo');
await import('../dist/cli/main.js');
