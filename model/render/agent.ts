/** Puts our agent into the pods of a manifest: what `--agent` does. */
import type { JobSpec } from '../api/kubernetes.js';
import { MAX_INT32 } from '../api/limits.js';
import { Label } from '../api/names.js';
import type { JobSetManifest, Problem } from '../api/types.js';
import type { Immutable } from '../json.js';
import { defaultContainerOf } from '../pods/pod-view.js';
import { validate } from '../validation/validate.js';

type PodSpec = NonNullable<JobSpec['template']['spec']>;

/** That of the init container, the volume, and the service account in deploy/agent.yaml. */
const NAME = 'jobset-agent';
const FOLDER = `/${NAME}`;
const LAUNCH = [`${FOLDER}/ld.so`, '--library-path', FOLDER, `${FOLDER}/sh`, `${FOLDER}/init.sh`];

const mainOf = ({ template: { metadata, spec } }: JobSpec) =>
  spec?.containers.find(({ name }) => name === defaultContainerOf(spec, metadata?.annotations));
const hasAgent = ({ template }: JobSpec): boolean =>
  template.spec?.initContainers?.some(({ name }) => name === NAME) ?? false;

export function runsAgent({ containers }: Immutable<PodSpec>): boolean {
  return containers.some(
    ({ command = [] }) => command[0] === LAUNCH[0] || command.slice(0, 2).join(' ') === 'jobset agent',
  );
}

/** With problems, the manifest is as it was given. Without `inPlace`, it keeps its strategy and its Jobs' settings. */
export function withAgent(
  manifest: JobSetManifest,
  { image, inPlace }: { image: string; inPlace: boolean },
): { manifest: JobSetManifest; problems: Problem[] } {
  // What InPlaceRestart asks of the Jobs is about to be filled in.
  const invalid = validate(manifest).filter(({ message }) => !message.endsWith('under InPlaceRestart'));
  if (invalid.length > 0) return { manifest, problems: invalid };
  const { replicatedJobs = [], failurePolicy } = manifest.spec;
  const problems = replicatedJobs.flatMap(({ template }, i) => problemsOf(template.spec, i));
  if (problems.length > 0) return { manifest, problems };
  const spec = {
    ...manifest.spec,
    ...(inPlace && { failurePolicy: { ...failurePolicy, restartStrategy: 'InPlaceRestart' as const } }),
    replicatedJobs: replicatedJobs.map((role) => ({
      ...role,
      template: {
        ...role.template,
        spec: wiredJob(inPlace ? forInPlace(role.template.spec) : role.template.spec, image),
      },
    })),
  };
  return { manifest: { ...manifest, spec }, problems };
}

function problemsOf(job: JobSpec, role: number): Problem[] {
  const { containers = [], automountServiceAccountToken } = job.template.spec ?? {};
  const main = mainOf(job);
  const pod = `spec.replicatedJobs[${role}].template.spec.template.spec`;
  const noCommand = {
    path: `${pod}.containers[${containers.findIndex((each) => each === main)}].command`,
    message: "is required with --agent, which cannot see the image's ENTRYPOINT",
  };
  const noToken = { path: `${pod}.automountServiceAccountToken`, message: 'must not be false with --agent' };
  return [...(main?.command?.length ? [] : [noCommand]), ...(automountServiceAccountToken === false ? [noToken] : [])];
}

function forInPlace(job: JobSpec): JobSpec {
  const { parallelism = 1, completions = parallelism } = job;
  return { ...job, backoffLimit: MAX_INT32, podReplacementPolicy: 'Failed', parallelism, completions };
}

function wiredJob(job: JobSpec, image: string): JobSpec {
  const [main, pod] = [mainOf(job), job.template.spec];
  return !main || !pod || hasAgent(job)
    ? job
    : { ...job, template: { ...job.template, spec: wiredPod(pod, main, image) } };
}

function wiredPod(pod: PodSpec, main: PodSpec['containers'][number], image: string): PodSpec {
  const mount = { name: NAME, mountPath: FOLDER };
  const fromField = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const env = [
    fromField('JOBSET_NAME', `metadata.annotations['${Label.jobSetName}']`),
    fromField('POD_NAME', 'metadata.name'),
    { name: 'JOBSET_CONTAINER', value: main.name },
  ].filter(({ name }) => !main.env?.some((given) => given.name === name));
  const wrapped = {
    ...main,
    command: [...LAUNCH, ...(main.command ?? [])],
    env: [...env, ...(main.env ?? [])],
    volumeMounts: [...(main.volumeMounts ?? []), { ...mount, readOnly: true }],
  };
  // With the container's own resources and security context, it changes neither what the pod asks for nor who admits it.
  const { resources, securityContext } = main;
  const install = {
    name: NAME,
    image,
    args: ['agent', '--install', FOLDER],
    volumeMounts: [mount],
    resources,
    securityContext,
  };
  return {
    ...pod,
    serviceAccountName: pod.serviceAccountName ?? pod.serviceAccount ?? NAME,
    initContainers: [install, ...(pod.initContainers ?? [])],
    containers: pod.containers.map((each) => (each === main ? wrapped : each)),
    volumes: [...(pod.volumes ?? []), { name: NAME, emptyDir: {} }],
  };
}
