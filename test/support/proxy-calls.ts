/** Tells what a request to the API server is for. */

export interface Call {
  worker: string;
  /**
   * `read`, `watch`, `dry run`, or a verb and a resource: `create jobs`, `delete pods`, `patch jobsets/status`.
   * The patch that removes a finalizer from a Job is `release jobs`.
   */
  kind: string;
  /** In RBAC's words, such as `list pods` or `patch jobsets/status`. */
  request: string;
  path: string;
  resource?: string;
  namespace?: string;
  name?: string;
  body?: any;
  at: number;
  /** The API server's answer, once the request has reached it. */
  code?: number;
}

const VERBS = { POST: 'create', PUT: 'patch', PATCH: 'patch', DELETE: 'delete' };
const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?(\/[^/]+)?$/;

export function classify(method: string, url: string, text: string): Call {
  const [, worker = '', path = ''] = /^\/([^/]+)(.*)$/.exec(url) ?? [];
  const [pathname = '', search] = path.split('?');
  const query = new URLSearchParams(search);
  const [, namespace, resource, name, subresource = ''] = PATH.exec(pathname) ?? [];
  const body = text ? JSON.parse(text) : undefined;
  const kindOf = () => {
    if (method === 'GET') return query.get('watch') === 'true' ? 'watch' : 'read';
    if (query.has('dryRun')) return 'dry run';
    if (method === 'PATCH' && resource === 'jobs' && /finalizers/.test(text)) return 'release jobs';
    return `${VERBS[method]} ${resource}${subresource}`;
  };
  const reading = query.get('watch') === 'true' ? 'watch' : name ? 'get' : 'list';
  const verb = method === 'PUT' ? 'update' : (VERBS[method] ?? reading);
  return {
    worker,
    request: `${verb} ${resource}${subresource}`,
    kind: kindOf(),
    path,
    resource,
    namespace,
    name: name ?? body?.metadata?.name,
    body,
    at: Date.now(),
  };
}
