// Runs in the page of one run, after uPlot. It draws what `chartData` in run-page.ts has put on the element.
/* global uPlot, document, getComputedStyle, devicePixelRatio, ResizeObserver */
const chart = document.getElementById('chart');
const { from, until, points, attempts, incidents } = JSON.parse(chart.dataset.run);
const colour = (name) => getComputedStyle(chart).getPropertyValue(`--${name}`);
const AXIS_WIDTH = 52;

// A line breaks where the program started again.
const rows = points.flatMap((point, i) =>
  point.resumed && i > 0 ? [{ at: point.at - 0.001, step: null, loss: null }, point] : point,
);
const times = rows.length > 0 ? rows.map(({ at }) => at) : [from, until];

function shade(plot) {
  const { ctx, bbox } = plot;
  ctx.save();
  for (const incident of incidents) {
    const [left, right] = [incident.at, incident.until].map((at) => plot.valToPos(at, 'x', true));
    ctx.fillStyle = colour(incident.kind);
    ctx.globalAlpha = 0.12;
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    ctx.globalAlpha = 0.8;
    ctx.fillRect(left, bbox.top, devicePixelRatio, bbox.height);
  }
  ctx.restore();
}

/** As much of the time as tells one tick from the next. */
function timeLabels(_, ticks, __, ___, seconds) {
  const part = seconds >= 86_400 ? [5, 10] : until - from > 86_400 ? [5, 16] : [11, seconds < 60 ? 19 : 16];
  return ticks.map((at) =>
    new Date(at * 1000)
      .toISOString()
      .slice(...part)
      .replace('T', ' '),
  );
}

function add(parent, tag, className, text = '') {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function plot(label, field, height, hasTimes) {
  const [stroke, grid] = [colour('faint'), { stroke: colour('rule'), width: 1 }];
  const axis = { stroke, grid, ticks: { show: false }, font: '12px system-ui' };
  const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
  const line = {
    label,
    stroke: colour(field),
    width: 2,
    points: { show: false },
    fill: field === 'step' ? colour('wash') : undefined,
  };
  const losses = rows.flatMap(({ loss }) => loss ?? []);
  const isSteep = field === 'loss' && Math.min(...losses) > 0 && Math.max(...losses) > 50 * Math.min(...losses);
  const options = {
    width: chart.clientWidth,
    height,
    padding: [10, 12, hasTimes ? 0 : 8, 0],
    tzDate: (at) => uPlot.tzDate(new Date(at * 1000), 'Etc/UTC'),
    scales: { x: { range: [from, until] }, y: { distr: isSteep ? 3 : 1 } },
    cursor: { sync: { key: 'run' }, drag: { x: false }, y: false },
    legend: { show: false },
    axes: [
      { ...axis, show: hasTimes, grid: { show: false }, space: 90, size: 30, values: timeLabels },
      {
        ...axis,
        size: AXIS_WIDTH,
        values: (_, ticks) => ticks.map((tick) => (tick === null ? '' : compact.format(tick))),
      },
    ],
    series: [{}, line],
    hooks: { drawClear: [shade], setCursor: [({ cursor, data }) => (reading.textContent = data[1][cursor.idx] ?? '')] },
  };
  const reading = add(add(chart, 'h2', '', label), 'span', '');
  return new uPlot(options, [times, rows.length > 0 ? rows.map((row) => row[field]) : [null, null]], chart);
}

/** On the plots' axis. */
function lane(className) {
  const element = add(chart, 'div', `lane ${className}`);
  element.style.margin = `0 12px 0 ${AXIS_WIDTH}px`;
  const share = (at) => (100 * (Math.min(until, Math.max(from, at)) - from)) / (until - from);
  return (item, start, end) => {
    const child = add(element, 'div', '', item);
    Object.assign(child.style, { left: `${share(start)}%`, width: `${share(end) - share(start)}%` });
    return child;
  };
}

// Where one would hide the title of another, they take turns on two lanes.
const isCrowded = incidents.some(({ at }, i) => incidents[i + 1]?.at - at < (until - from) / 9);
const marks = Array.from({ length: isCrowded ? 2 : 1 }, () => lane('marks'));
for (const [i, { number, kind, title, at }] of incidents.entries()) {
  const element = marks[i % marks.length]('', at, incidents[i + marks.length]?.at ?? until);
  add(element, 'b', `mark ${kind}`, number).title = title;
  add(element, 'span', '', title);
}
const hasLoss = rows.some(({ loss }) => loss !== null);
const plots = [
  plot(rows.length > 0 ? 'Step' : 'No steps were read from the logs', 'step', rows.length > 0 ? 220 : 90, !hasLoss),
];
if (hasLoss) plots.push(plot('Loss', 'loss', 190, true));
const bar = lane('attempts');
for (const each of attempts) bar(each.label, each.from, each.until).title = `Attempt ${each.label}`;
add(
  chart,
  'p',
  'caption',
  'Attempts. Times are in UTC, and a shaded stretch runs from an incident until training went on.',
);

new ResizeObserver(() =>
  plots.forEach((each) => each.setSize({ width: chart.clientWidth, height: each.height })),
).observe(chart);
