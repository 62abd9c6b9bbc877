/** By which way a client acts, and in which namespace if none is named. */
import { hasKubeconfig, KubeConfigError, type KubeSource, namespaceIn } from '../kube/config.js';
import type { Via } from '../model/api/apply.js';
import { quote } from '../model/validation/problems.js';
import { invalid, JobSetConnectionError } from './errors.js';

export interface AccessOptions extends KubeSource {
  /**
   * `kubernetes` acts with your own credentials, and `temporal` through a worker, in a namespace that is open to that.
   * Defaults to `JOBSET_VIA`, then to the first if there is a kubeconfig.
   */
  via?: Via;
  /** The Kubernetes namespace of calls that name none. Defaults to `JOBSET_NAMESPACE`, the kubeconfig's, `default`. */
  namespace?: string;
}

export function viaOf({ via = process.env.JOBSET_VIA as Via | undefined, ...source }: AccessOptions): Via {
  if (via === undefined) return withKubeconfig(() => hasKubeconfig(source)) ? 'kubernetes' : 'temporal';
  if (via === 'kubernetes' || via === 'temporal') return via;
  throw invalid(`via must be kubernetes or temporal, not ${quote(via)}`);
}

export function defaultNamespace(options: AccessOptions): string {
  const { namespace = process.env.JOBSET_NAMESPACE } = options;
  // A shell variable that was never set must not quietly stand for another namespace.
  if (namespace === '')
    throw invalid(
      `${options.namespace === '' ? 'the namespace' : 'JOBSET_NAMESPACE'} is empty; name a namespace, or leave it unset`,
    );
  if (namespace !== undefined) return namespace;
  const isConfigured = withKubeconfig(() => hasKubeconfig(options)) || viaOf(options) === 'kubernetes';
  return (isConfigured && withKubeconfig(() => namespaceIn(options))) || 'default';
}

export function withKubeconfig<T>(read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw cause instanceof KubeConfigError ? new JobSetConnectionError(cause.message, { cause }) : cause;
  }
}
