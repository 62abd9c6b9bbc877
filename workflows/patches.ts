/** Changes to released workflow code. Each is asked for only where it makes a difference. See docs/upgrades.md. */
import { patched } from '@temporalio/workflow';

/** Format 1 knows nothing of restores, lasting refusals, Kueue or the barrier at a resume. */
export function afterFormat1(): boolean {
  return patched('real-clusters');
}
