import { expect, test } from '@jest/globals';
import { createLog, sdkLogger } from '../../worker/log.js';

function capture(secrets: string[] = []) {
  const lines: any[] = [];
  const destination = { write: (line) => lines.push(JSON.parse(line)) };
  return { lines, log: createLog({ logLevel: 'info', taskQueue: 'eu/prod' }, secrets, destination) };
}

test.each([
  ['eu/prod/ml/train', 'ml/train'],
  ['eu/prod/watcher', undefined],
  ['eu/prod/request-12', undefined],
  ['other/ml/train', undefined],
])('a line of the workflow %s names the JobSet %s', (workflowId, jobSet) => {
  const { lines, log } = capture();
  sdkLogger(log).warn('Activity failed', { workflowId });
  expect(lines).toEqual([{ level: 'warn', time: expect.any(String), msg: 'Activity failed', workflowId, jobSet }]);
});

test('no credential reaches a line, wherever it turns up', () => {
  const { lines, log } = capture(['secret"api-key']);
  const cause = new Error('cannot reach https://ada:secret-password@proxy.example/api');
  const error = Object.assign(new Error('the key secret"api-key is unknown', { cause }), { token: 'secret-token' });
  sdkLogger(log).error('Worker failed', { error, taskToken: 'secret-task', options: { tls: 'secret-pem' } });
  expect(JSON.stringify(lines)).not.toContain('secret');
  expect(lines[0].error).toMatchObject({
    message: 'the key [hidden] is unknown',
    cause: { message: 'cannot reach https://[hidden]@proxy.example/api' },
  });
});
