/** YAML and what it means. A unit test holds our reader to this table, and an end-to-end test holds kubectl to it. */

/** A JobSet whose pod has the YAML as the value of a field called `future`. */
export const withPodField = (yaml, name = 'js') => `apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: { name: ${name} }
spec:
  replicatedJobs:
  - name: w
    template:
      spec:
        template:
          spec:
            containers: [{ name: main, image: busybox }]
            future:
${yaml.replace(/^(?=.)/gm, ' '.repeat(14))}
`;

// prettier-ignore
export const dialect: [string, unknown][] = [
  ['[yes, y, on, Yes, TRUE, no, N, off, Off]', [true, true, true, true, true, false, false, false, false]],
  ['[yEs, oN, tRUE, "yes", \'on\']', ['yEs', 'oN', 'tRUE', 'yes', 'on']],
  ['[0644, 0o17, 0x1F, 0b101, -0x10, +7, 1_000, 089, 00]', [420, 15, 31, 5, -16, 7, 1000, 89, 0]],
  ['[1.5, .5, 1., 1e3, 1E-2, -.5, 1_0.5]', [1.5, 0.5, 1, 1000, 0.01, -0.5, 10.5]],
  ['[., e5, 12:30, 2024-01-02, 1.2.3, 0x, _1, 1e999, 1e, +, 4Gi]', ['.', 'e5', '12:30', '2024-01-02', '1.2.3', '0x', '_1', '1e999', '1e', '+', '4Gi']],
  ['[~, null, Null, nULL, ""]', [null, null, null, 'nULL', '']],
  ['[!!str 1, !!int "2", !!binary aGk=, !custom 3]', ['1', 2, 'hi', '3']],
  ['{ on: 1, 0x10: 2, "no": 3, __proto__: 4 }', JSON.parse('{ "true": 1, "16": 2, "no": 3, "__proto__": 4 }')],
  ['- &a { p: 1, q: 1 }\n- { <<: *a, q: 2 }', [{ p: 1, q: 1 }, { p: 1, q: 2 }]],
  ['- &a { p: 1 }\n- { p: 2, <<: *a }', [{ p: 1 }, { p: 1 }]],
  ['- { <<: [{ p: 1 }, { p: 2, q: 2 }] }\n- { "<<": 1 }', [{ p: 1, q: 2 }, { '<<': 1 }]],
  ['[&a 1, &b [*a], &a 2, *a, *b]', [1, [1], 2, 2, [1]]],
  ['- |\n  a\n   b\n- >-\n  c\n  d\n- 1\n  2', ['a\n b\n', 'c d', '1 2']],
  ['args: [\n  "a",\n  b\n]\nnext: 1', { args: ['a', 'b'], next: 1 }],
  ['a: "b"#comment', { a: 'b' }],
];

// prettier-ignore
export const awkwardStrings = {
  list: [
    'yes', 'N', 'off', 'null', '~', '', '0644', '1_000', '1e3', '12e45', '0xAF', '0b1', '12:30', '2024-01-02', '.inf', '-', '--flag=a',
    '<<', '=', 'a: b', 'a:', 'a #b', ' a', 'a ', '*a', '[a]', '{a}', "it's", '"', '\\', 'é😀', '\t', '\u001b[0m', '\u0085', '\u2028',
    '\ufeff', 'a\nb', 'a\nb\n', 'a\n\n', '\na', ' a\nb', 'a\n b \n\n# c\n---\n', 'a\r\nb', 'a\n ',
  ],
  y: [[], {}, [[1]], [{ '<<': { 1: false } }]],
  ['k'.repeat(1100)]: 'long',
};
