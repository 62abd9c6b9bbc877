export { jobSetEnd } from './end.js';
export { jobSet } from './job-set/index.js';
export { jobSetMessage } from './message.js';
export { jobSetRequest } from './request.js';
export { scheduledJobSet } from './scheduled.js';
export { jobSetTtl } from './ttl.js';
export { jobSetWatcher } from './watcher.js';
