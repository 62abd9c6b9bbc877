/** The events of a run's history that tell of its JobSet, with their payloads decoded. */

/** `at` is the workflow's own time, for a task and for the result of a local activity, and else the event's. */
export type Entry = Readonly<
  { id: number; at: number } &
    /** `continues`: the input is from a run of ours that continued as new. */
    (
      | { kind: 'start'; input: unknown; continues?: boolean }
      /** The run was reset here, and `from` is the run that it replaced. */
      | { kind: 'reset'; from: string }
      /** A workflow task that completed. It took in the events before it, and gave the calls after it. */
      | { kind: 'task' }
      /** From here on the run writes checkpoints. */
      | { kind: 'build' }
      /** `signed`: by a watcher. `plain`: it has not passed through the user's codec. */
      | { kind: 'signal'; name: string; input: unknown[]; signed?: boolean; plain?: boolean }
      | { kind: 'cancel' }
      /** A local activity has only a result. For a child workflow, `name` is `child`, and `input` its id. */
      | { kind: 'call'; name: string; input: unknown }
      | { kind: 'result'; name: string; output: unknown; local?: true }
    )
>;

/** How the id of the patch marker begins that names a run's build. */
export const BUILD_MARKER = 'build-';
