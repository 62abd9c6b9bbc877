/** A webhook on loopback. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export const SECRET_PATH = '/services/T0/a-secret,part';

/** With a `status` of 0 it gives no answer. */
export async function startReceiver() {
  const server = createServer((request, response) => {
    void json(request).then((message: any) => {
      receiver.posts.push({ message, status: receiver.status, path: request.url });
      if (receiver.status) response.writeHead(receiver.status).end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const receiver = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${SECRET_PATH}`,
    status: 200,
    posts: [] as { message: any; status: number; path?: string }[],
    taken: (namespace: string) =>
      receiver.posts.flatMap(({ message, status }) =>
        status === 200 && message.namespace === namespace ? message : [],
      ),
    close: () => server.close().closeAllConnections(),
  };
  return receiver;
}
