/** How many GPUs, TPUs and the like a role's Job asks for. */
import type { Role } from './types.js';

const ACCELERATOR =
  /^([\w.-]+\/(gpu|tpu|npu)|nvidia\.com\/mig-.+|aws\.amazon\.com\/neuron(device)?|habana\.ai\/gaudi|gpu\.intel\.com\/(i915|xe))$/;

export function acceleratorsOf({ template: { spec } }: Role): number {
  const { parallelism = 1, completions = parallelism } = spec;
  const amounts = (spec.template.spec?.containers ?? []).flatMap(({ resources }) =>
    Object.entries({ ...resources?.requests, ...resources?.limits }).map(
      ([name, amount]) => (ACCELERATOR.test(name) && Number(amount)) || 0,
    ),
  );
  return Math.min(parallelism, completions) * amounts.reduce((sum, each) => sum + each, 0);
}
