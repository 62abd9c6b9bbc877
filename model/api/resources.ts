/** The kinds of object that we read or write, as kube/ addresses them. */
import type {
  Claim,
  ConfigMap,
  Crd,
  Event,
  Job,
  Namespace,
  Node,
  Pod,
  PriorityClass,
  Service,
  StoredMetadata,
} from './kubernetes.js';
import { API_VERSION } from './names.js';
import type { JobSet } from './types.js';

function resource<T>(apiVersion: string, plural: string): { apiVersion: string; plural: string; object?: T } {
  return { apiVersion, plural };
}

export const jobSets = resource<JobSet>(API_VERSION, 'jobsets');
export const jobs = resource<Job>('batch/v1', 'jobs');
export const pods = resource<Pod>('v1', 'pods');
export const services = resource<Service>('v1', 'services');
export const claims = resource<Claim>('v1', 'persistentvolumeclaims');
export const configMaps = resource<ConfigMap>('v1', 'configmaps');
export const secrets = resource<ConfigMap>('v1', 'secrets');
export const deployments = resource<{ metadata: StoredMetadata }>('apps/v1', 'deployments');
export const events = resource<Event>('v1', 'events');
export const namespaces = resource<Namespace>('v1', 'namespaces');
export const nodes = resource<Node>('v1', 'nodes');
export const priorityClasses = resource<PriorityClass>('scheduling.k8s.io/v1', 'priorityclasses');
export const crds = resource<Crd>('apiextensions.k8s.io/v1', 'customresourcedefinitions');
