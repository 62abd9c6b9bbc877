/** Real kubelets give the statuses to which test/exclusive/node.test.ts holds the stand-in. */
import { testPodScenarios } from '../support/pod-scenarios.js';

testPodScenarios('pod-statuses');
