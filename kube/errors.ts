export interface Status {
  code?: number;
  reason?: string;
  message?: string;
  details?: { causes?: { reason?: string; message?: string; field?: string }[] };
}

/** The API server's refusal or, with code 0, the failure to reach it. */
export class KubeError extends Error {
  override name = 'KubeError';
  readonly code: number;
  /** What was asked, in RBAC's words, such as `patch jobsets/status`. */
  request?: string;

  constructor(
    readonly status: Status,
    readonly retryAfterMs = 0,
  ) {
    super(status.message ?? `the API server answered ${status.code}`);
    this.code = status.code ?? 0;
  }

  /** The message, with what was asked. */
  get explanation(): string {
    return this.request ? `cannot ${this.request}: ${this.message}` : this.message;
  }

  /** Whether the same request may well succeed later. */
  get passing(): boolean {
    return this.code === 0 || this.code === 429 || this.code >= 500;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

/** Gives undefined in place of the listed errors. */
export async function unless<T>(codes: number[], request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  }
}

/** For a request that the caller can do without. */
export function orNothing<T>(request: Promise<T>): Promise<T | undefined> {
  return request.catch((error: unknown) => {
    if (!(error instanceof KubeError)) throw error;
    return undefined;
  });
}
