/** Takes over the allowed part of an edit. */
import { fixedDigest, holdsRefusedEdit, judgeEdit, REFUSED_EDIT } from '../model/edits.js';
import { specDigest } from '../model/jobset-view.js';
import type { Spec } from '../model/types.js';
import { afterFormat1 } from './patches.js';
import type { Run } from './run.js';

/** `skipped`: two edits may have reached us as one, and the first of them may have suspended the JobSet. */
export function adoptSpec(run: Run, written: Spec, skipped: boolean): void {
  const { state, ledger } = run;
  let { spec, problems } = judgeEdit(state.spec, written, skipped);
  // A workflow that took the JobSet up after a refused edit has never seen the spec that was accepted.
  if (state.refusedEdit.length > 0 && holdsRefusedEdit(state.spec, ledger.accepted) && afterFormat1()) {
    if (holdsRefusedEdit(written, ledger.accepted)) problems = [REFUSED_EDIT];
    else [spec, problems] = [written, []];
  }
  if (problems.length > 0 && !ledger.accepted && afterFormat1()) run.note({ ...ledger, accepted: fixedDigest(spec) });
  const { generation } = state.view;
  Object.assign(state, { spec, specDigest: specDigest(spec), generation, refusedEdit: problems });
  // What was stuck may be free now, and a suspension must not wait behind it.
  state.holds = state.holds.map((hold) => ({ ...hold, retryAt: 0 }));
  state.contested = undefined;
}
