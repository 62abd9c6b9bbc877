/** Injected into each module of the bundle, in place of the globals of these names. */
export {
  after as setTimeout,
  cancel as clearInterval,
  cancel as clearTimeout,
  every as setInterval,
  now as 'Date.now',
  now as 'performance.now',
} from './clock.js';
