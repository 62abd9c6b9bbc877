// A webhook that prints the text of each message.
//
//   node examples/webhook.js 9000
//   jobset sandbox --notify team=http://127.0.0.1:9000
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

createServer(async (request, response) => {
  const message = await json(request).catch(() => undefined);
  if (message) console.log(message.text);
  response.writeHead(message ? 200 : 400).end();
}).listen(Number(process.argv[2] ?? 9000), '127.0.0.1');
