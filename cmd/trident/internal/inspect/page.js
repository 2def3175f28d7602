
const { report, stages } = JSON.parse(document.getElementById("data").textContent);
const steps = report.steps ?? [];

function bytes(n) {
  const unit = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${+(n / 1024 ** unit).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const chip = step => html("span", { class: "chip " + familyOf(step.kind, step.on_host) }, step.kind + (step.on_host ? " (host)" : ""));
const bar = (step, share) => html("span", { class: "track" }, html("span", { class: "bar " + familyOf(step.kind, step.on_host), style: `width: ${100 * share}%` }));
const unbroken = text => html("span", { class: "unbroken" }, text);
const cards = entries => html("div", { class: "cards" }, entries.map(([label, value]) => html("div", { class: "card" }, html("b", {}, String(value)), label)));
const sheet = (...children) => html("div", { class: "sheet" }, ...children);
const legend = (...more) => html("div", { class: "legend" },
  [...families, ...report.fallbacks ? [["host", "on the host"]] : []].map(([family, label]) => html("span", { class: "chip " + family }, label)), more);

// table returns a heading and a table, or nothing if there are no items. A column named with # holds numbers.
function table(title, items, columns) {
  if (!items?.length) return [];
  const cell = (tag, name, content) => html(tag, name.startsWith("#") ? { class: "number" } : {}, content);
  const entries = Object.entries(columns);
  return [html("h2", {}, title), html("table", {},
    html("tr", {}, entries.map(([name]) => cell("th", name, name.replace("#", "")))),
    items.map((item, i) => html("tr", {}, entries.map(([name, value]) => cell("td", name, value(item, i))))))];
}

function grouped(items, key) {
  return [...Map.groupBy(items, key).values()];
}

function overview() {
  const { memory } = report;
  const ports = [...(report.inputs ?? []).map(port => ["input", port]), ...(report.outputs ?? []).map(port => ["output", port])];
  return sheet(
    memory && cards([["ops as traced", stages[0].boxes.filter(box => familyOf(box.op) !== "port").length], ["fused steps", steps.length],
      ["ops that fall back", report.fallbacks?.length ?? 0], ["weights", bytes(memory.weight_bytes)], ["arena at max", memory.bounded ? bytes(memory.arena_bytes) : "no max"]]),
    (report.notes ?? []).map(note => html("p", { class: "faint" }, "Note: " + note)),
    table("Unsupported operators", report.unsupported, { operator: name => name }),
    table("Inputs and outputs", ports, { "": ([role]) => role, name: ([, port]) => port.name, type: ([, port]) => port.dtype, shape: ([, port]) => `[${port.shape.join(", ")}]` }),
    table("Dynamic sizes", report.dims, { name: dim => dim.name, range: dim => dim.max === null ? `${dim.min} or more` : `${dim.min}..${dim.max}`, "set by": dim => dim.from_data ? "the data" : "an input's shape" }),
    table("Constraints, checked on each call", report.constraints, { condition: c => c.condition, from: c => c.origin, "which needs": c => c.reason }),
    table("Partitions", report.partitions, { device: p => p.device, steps: p => String(p.steps), ...report.fallbacks && { receives: p => p.receives?.join(", "), returns: p => p.returns?.join(", ") } }),
    table("Spelled out", report.spelled_out, { op: f => f.op, from: f => f.origin, reason: f => f.reason }),
    table("Fallbacks", report.fallbacks, { op: f => f.op, from: f => f.origin, reason: f => f.reason }),
    table("Kernels", grouped(steps, step => [step.kind, step.tactic, step.on_host].join()).sort((a, b) => b.length - a.length),
      { kind: group => chip(group[0]), tactic: group => group[0].tactic, "#steps": group => String(group.length), "": group => bar(group[0], group.length / steps.length) }));
}

// novelties says which boxes of a stage have no twin in the stage before it.
function novelties(number) {
  const key = box => JSON.stringify([box.op, box.type, box.details, box.origin, box.host]);
  const twins = Map.groupBy(stages[Math.max(number - 1, 0)].boxes, key);
  return stages[number].boxes.map(box => !twins.get(key(box))?.pop());
}

let sought = ""; // kept from stage to stage, so that one node can be followed through the passes

function graph(argument) {
  const number = stages[argument] ? +argument : stages.length - 1, { boxes } = stages[number];
  const details = html("div", {}, html("p", { class: "faint" }, "Click a box to see its attributes, its constants and where it comes from."));
  const { picture, mark } = drawGraph(boxes, number < stages.length - 1 ? novelties(number) : [], pick);
  function pick(i) {
    const box = boxes[i], facts = { result: box.type, [number < stages.length - 1 ? "attributes" : "tactic"]: box.details, constants: box.constants, from: box.origin };
    details.replaceChildren(html("h2", {}, box.op), html("dl", {},
      Object.entries(facts).filter(([, value]) => value).flatMap(([name, value]) => [html("dt", {}, name), ...[value].flat().map(text => html("dd", {}, text))])));
    return mark(i);
  }
  const search = html("input", { type: "search", placeholder: "Find an op or a node", "aria-label": "Find", value: sought }), found = html("div", { class: "faint" });
  function find(turn) {
    sought = search.value;
    const matches = [...boxes.keys()].filter(i => sought && `${boxes[i].op} ${boxes[i].origin} ${boxes[i].details}`.toLowerCase().includes(sought.toLowerCase()));
    found.textContent = matches.length ? `${turn % matches.length + 1} of ${matches.length}; Enter for the next` : sought && "no match";
    if (matches.length) pick(matches[turn % matches.length]).scrollIntoView({ block: "center", inline: "center" });
    search.onkeydown = event => { if (event.key === "Enter") find(turn + 1); };
  }
  search.oninput = () => find(0);
  const list = stages.map((stage, i) => {
    const change = stage.boxes.length - stages[Math.max(i - 1, 0)].boxes.length, idle = i > 0 && !change && !novelties(i).includes(true);
    return html("a", { href: "#graph/" + i, class: (i === number ? "current" : "") + (idle ? " idle" : "") },
      stage.name, html("span", { class: "faint number" }, idle ? "no change" : stage.boxes.length + (change ? ` (${change > 0 ? "+" : "−"}${Math.abs(change)})` : "")));
  });
  const canvas = html("div", {}, picture);
  queueMicrotask(() => { canvas.scrollLeft = (canvas.scrollWidth - canvas.clientWidth) / 2; find(0); });
  return html("div", { class: "studio" }, html("aside", {}, list), canvas,
    html("aside", {}, search, found, legend(number > 0 && number < stages.length - 1 && html("span", {}, "A dot marks what the pass made.")), details));
}

function stepList() {
  return sheet(table(`${steps.length} fused steps`, steps,
    { "#": (_, i) => String(i), kind: chip, result: s => unbroken(s.result), tactic: s => s.tactic, "fused into it": s => s.fused?.join(" "), from: s => s.origin }));
}

function memoryPlan() {
  const { blocks, bounded, partial, arena_bytes: arena, live_bytes: live } = report.memory;
  if (!blocks || !arena) return sheet(html("p", {}, bounded ? "The model needs no temporaries." : "A range has no end, so the arena has no largest size. Give --maxShapes to see the memory plan."));
  const WIDTH = 1270, HEIGHT = 400, STRIP = 70, LEFT = 80, TOP = 12, BOTTOM = TOP + HEIGHT + 36 + STRIP;
  const count = blocks.reduce((most, block) => Math.max(most, block.last_step + 1), 1);
  const x = step => LEFT + step / count * WIDTH, y = offset => TOP + HEIGHT * (1 - offset / arena);
  const inUse = new Array(count).fill(0);
  for (const block of blocks) for (let step = block.first_step; step <= block.last_step; step++) inUse[step] += block.bytes;
  const describe = block => `${block.scratch ? "scratch space of " : ""}${steps[block.first_step].kind} ${steps[block.first_step].result}`;
  const stride = Math.ceil(count / 12);
  return sheet(
    cards([["arena at max", bytes(arena)], ["most live at once", bytes(live)], ["without reuse", bytes(sum(blocks, block => block.bytes))], ["temporaries", blocks.length]]),
    html("h2", {}, "The arena: offset against step" + (partial ? ", up to where the host first acts" : "")),
    svg("svg", { viewBox: `0 0 ${LEFT + WIDTH + 10} ${BOTTOM + 4}` },
      [0, 1, 2, 3, 4].flatMap(part => [svg("path", { class: "grid", d: `M${LEFT} ${y(arena * part / 4)}h${WIDTH}` }),
        svg("text", { x: LEFT - 8, y: y(arena * part / 4) + 4, "text-anchor": "end" }, bytes(arena * part / 4))]),
      [...inUse.keys()].filter(step => step % stride === 0).map(step => svg("text", { x: x(step + 0.5), y: TOP + HEIGHT + 16, "text-anchor": "middle" }, String(step))),
      blocks.map(block => svg("rect", {
        class: "block " + (block.scratch ? "movement" : familyOf(steps[block.first_step].kind)), x: x(block.first_step), y: y(block.offset + block.bytes),
        width: x(block.last_step + 1) - x(block.first_step), height: Math.max(HEIGHT * block.bytes / arena, 1),
      }, svg("title", {}, `${describe(block)}\n${bytes(block.bytes)}, steps ${block.first_step} to ${block.last_step}\n${steps[block.first_step].origin}`))),
      svg("text", { x: LEFT - 8, y: BOTTOM - STRIP / 2, "text-anchor": "end" }, "in use"),
      svg("path", { class: "live", d: `M${LEFT} ${BOTTOM}` + inUse.map((used, step) => `V${BOTTOM - STRIP * used / arena}H${x(step + 1)}`).join("") + `V${BOTTOM}Z` })),
    legend(html("span", {}, "A block has the colour of the step that writes it.")),
    table("The largest temporaries", blocks.toSorted((a, b) => b.bytes - a.bytes).slice(0, 12),
      { "#size": block => bytes(block.bytes), steps: block => `${block.first_step} to ${block.last_step}`, value: describe, from: block => steps[block.first_step].origin }));
}

function profile() {
  const timed = (report.profile.steps ?? []).toSorted((a, b) => b.time_us - a.time_us), time = items => sum(items, step => step.time_us), total = time(timed);
  const kinds = grouped(timed, step => step.kind).sort((a, b) => time(b) - time(a));
  const columns = longest => ({
    kind: group => chip(group[0]), "#µs": group => time(group).toFixed(1), "#share": group => (100 * time(group) / total).toFixed(1) + "%",
    "": group => bar(group[0], time(group) / longest), "#GB/s": group => (sum(group, step => step.bytes) / time(group) / 1e3).toFixed(1),
    "#GFLOP/s": group => group[0].operations ? (sum(group, step => step.operations) / time(group) / 1e3).toFixed(0) : "",
  });
  return sheet(
    cards([["all steps, one at a time", total < 1e3 ? total.toFixed(1) + " µs" : (total / 1e3).toFixed(2) + " ms"], ["shapes", report.profile.shapes]]),
    table("By kind", kinds, { ...columns(total), "#steps": group => String(group.length) }),
    table("By step, slowest first", timed.map(step => [step]), { ...columns(timed[0]?.time_us), result: ([step]) => unbroken(step.result), tactic: ([step]) => step.tactic, from: ([step]) => step.origin }));
}

const views = { overview, ...report.memory && { graph, steps: stepList, memory: memoryPlan }, ...report.profile && { profile } };

function show() {
  const [asked, argument] = location.hash.slice(1).split("/"), name = Object.hasOwn(views, asked) ? asked : "overview";
  document.getElementById("tabs").replaceChildren(...Object.keys(views).map(tab =>
    html("a", { href: "#" + tab, class: tab === name ? "current" : "" }, tab[0].toUpperCase() + tab.slice(1))));
  document.getElementById("view").replaceChildren(views[name](/^\d+$/.test(argument) ? argument : -1));
}

document.getElementById("device").textContent = report.device ? `${report.device} · target "${report.target}"` : "";
addEventListener("hashchange", show);
show();
