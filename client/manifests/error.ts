import { JobSetError } from '../errors.js';

/** Manifests could not be read, or are not valid. */
export class ManifestError extends JobSetError {
  override name = 'ManifestError';

  /** Each line is one problem, as `file:line:column path: message` as far as those are known. */
  constructor(readonly lines: string[]) {
    super(lines.join('\n'));
  }
}
