import { type CallOptions, Kube } from '../../kube/client.js';

/** A test's own connection, with every right. It marks what it does, so that the checker can tell it from us. */
export class Admin extends Kube {
  /** The names of what it deleted; `*` stands for any. */
  readonly deleted: string[] = [];

  override request<T>(method: string, path: string, body?: object, options: CallOptions = {}, contentType?: string) {
    if (method === 'DELETE') this.deleted.push(/\/namespaces(\/[^/]+){3}$/.test(path) ? path.split('/').at(-1)! : '*');
    const query = ['GET', 'DELETE'].includes(method) ? options.query : { fieldManager: 'test', ...options.query };
    return super.request<T>(method, path, body, { ...options, query }, contentType);
  }
}
