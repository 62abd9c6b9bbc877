/** Kubernetes' own types, as they look in JSON. */
import type * as k8s from '@kubernetes/client-node';
import type { Immutable } from '../json.js';

/** The client library types timestamps as `Date`; on the wire they are strings. A quantity may be a number there. */
export type Wire<T> = T extends Date ? string : T extends object ? { [K in keyof T]: Field<K, T[K]> } : T;

type Field<Key, T> = Key extends 'requests' | 'limits' | 'overhead' ? Record<string, string | number> : Wire<T>;

/** As the client library types them. */
export type { V1JobTemplateSpec, V1ObjectMeta } from '@kubernetes/client-node';

export type Metadata = Wire<k8s.V1ObjectMeta>;

/** The metadata of an object that the API server has stored. */
export type StoredMetadata = Metadata & { name: string; namespace: string; uid: string; resourceVersion: string };

type Stored<T> = Omit<Wire<T>, 'metadata'> & { metadata: StoredMetadata };

export type JobSpec = Wire<k8s.V1JobSpec>;
export type PodTemplate = Immutable<Wire<k8s.V1PodTemplateSpec>>;
export type PodSpec = Immutable<Wire<k8s.V1PodSpec>>;
export type Node = Stored<k8s.V1Node>;
export type ContainerStatus = Wire<k8s.V1ContainerStatus>;
export type ServiceSpec = Wire<k8s.V1ServiceSpec>;
export type ClaimSpec = Wire<k8s.V1PersistentVolumeClaimSpec>;

export type Job = Stored<k8s.V1Job> & { spec: JobSpec };
export type Pod = Stored<k8s.V1Pod> & { spec: PodSpec };
export type Service = Stored<k8s.V1Service>;
export type Claim = Stored<k8s.V1PersistentVolumeClaim>;
export type ConfigMap = Stored<k8s.V1ConfigMap>;
export type Event = Stored<k8s.CoreV1Event>;
export type Namespace = Stored<k8s.V1Namespace>;
export type PriorityClass = Stored<k8s.V1PriorityClass>;
export type Crd = Stored<k8s.V1CustomResourceDefinition>;

/** An object that is yet to be created. */
export interface Draft<Spec> {
  apiVersion: string;
  kind: string;
  metadata: Metadata & { name: string; namespace: string };
  spec: Immutable<Spec>;
}
