/** Temporal's development server has no authentication. So it runs in a network of its own, behind a gate. */
export interface GateSettings {
  bwrap: string;
  /** The same inside and outside. */
  ports: { temporal: number; ui: number };
  program: string;
  args: string[];
}

/** The files and the processes stay the host's. */
export const OWN_NETWORK = ['--dev-bind', '/', '/', '--unshare-net'];
