/**
 * A JobSet's run belongs to the build of the workflow code that began it, and no other build replays it. So the
 * workflow is free to change. See docs/upgrades.md.
 */
import { patched, proxySinks, type Sinks, workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';
import { JOB_SET_WORKFLOW } from '../model/api/names.js';
import { BUILD_MARKER } from '../model/handover/entries.js';
import { OTHER_BUILD } from './messages.js';

/** scripts/bundle.js puts a digest of the bundle in its place. */
export const BUILD = 'digest-of-the-bundle';

export interface BuildSinks extends Sinks {
  build: { isAnothers(): void; isReplayed(): void };
}

export function interceptors(): WorkflowInterceptors {
  return {
    inbound: [
      {
        execute(input, next) {
          const { workflowType, unsafe } = workflowInfo();
          if (workflowType !== JOB_SET_WORKFLOW) return next(input);
          const { build } = proxySinks<BuildSinks>();
          // The first task puts this marker in the history. A replay that does not find it gives false.
          if (!patched(BUILD_MARKER + BUILD)) {
            build.isAnothers();
            return Promise.reject(new Error(OTHER_BUILD));
          }
          if (unsafe.isReplaying) build.isReplayed();
          return next(input);
        },
      },
    ],
  };
}
