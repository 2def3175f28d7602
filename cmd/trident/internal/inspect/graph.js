"use strict";

// Strings become text nodes and never markup, which is what keeps a model's names inert.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const families = [
  ["product", "matmul, convolution", /^(MatMul|Conv)\b/],
  ["attention", "attention", /^Attention\b/],
  ["rows", "norm, softmax, reduction", /^(Norm|Softmax|Reduce|Scan|ArgSort)\b/],
  ["port", "input, output", /^(Input|Output)$/],
  ["movement", "movement", /^(Reshape|Transpose|Expand|Slice|Pad|Concat|Windows|Gather|Scatter|Result)\b/],
  ["plain", "elementwise, other", /(?:)/],
];
const familyOf = (op, onHost) => onHost ? "host" : families.find(family => family[2].test(op))[0];

const BOX_HEIGHT = 38, ROW = 58, GAP = 14, CHARACTER = 6.7, MAX_LABEL = 40;
const clip = text => text.length > MAX_LABEL ? text.slice(0, MAX_LABEL - 1) + "…" : text;

// rank puts each box one row below the lowest that it reads. A box that no input leads to sinks to
// just above its first reader, so that work on weights is drawn where it is used.
function rank(boxes) {
  const rows = [], anchored = [];
  boxes.forEach((box, i) => {
    rows[i] = (box.reads ?? []).reduce((row, j) => Math.max(row, rows[j] + 1), 0);
    anchored[i] = box.op === "Input" || (box.reads ?? []).some(j => anchored[j]);
  });
  const firstReader = boxes.map(() => Infinity);
  for (let i = boxes.length - 1; i >= 0; i--) {
    if (!anchored[i] && firstReader[i] < Infinity) rows[i] = firstReader[i] - 1;
    for (const j of boxes[i].reads ?? []) firstReader[j] = Math.min(firstReader[j], rows[i]);
  }
  return rows;
}

// spread moves the cells of a row as little from their wishes as keeps them apart, by pooling
// neighbours that would overlap.
function spread(cells) {
  const pools = [];
  let offset = 0;
  for (const cell of cells.sort((a, b) => a.wish - b.wish || a.order - b.order)) {
    cell.offset = offset + cell.width / 2;
    offset += cell.width + GAP;
    let pool = { cells: [cell], sum: cell.wish - cell.offset };
    while (pools.length && pools.at(-1).sum / pools.at(-1).cells.length > pool.sum / pool.cells.length) {
      const before = pools.pop();
      pool = { cells: before.cells.concat(pool.cells), sum: before.sum + pool.sum };
    }
    pools.push(pool);
  }
  for (const pool of pools) for (const cell of pool.cells) cell.x = pool.sum / pool.cells.length + cell.offset;
}

// layOut gives each box a cell. A value that is read further down keeps a narrow cell, its trunk,
// in each row between, so that no edge crosses a box.
function layOut(boxes) {
  const ranks = rank(boxes), rows = [];
  const place = cell => { (rows[cell.row] ??= []).push(cell); return cell; };
  const cells = boxes.map((box, i) => place({
    row: ranks[i], order: i, above: [], trunk: [],
    width: Math.max(clip(box.op).length, clip(box.type ?? "").length) * CHARACTER + 20,
  }));
  boxes.forEach((box, i) => {
    for (const source of (box.reads ?? []).map(j => cells[j])) {
      const between = ranks[i] - source.row - 1;
      while (source.trunk.length < between) {
        source.trunk.push(place({ row: source.row + source.trunk.length + 1, order: boxes.length + i, width: 0, above: [source.trunk.at(-1) ?? source] }));
      }
      cells[i].above.push(between ? source.trunk[between - 1] : source);
    }
  });
  for (const row of rows.filter(Boolean)) {
    for (const cell of row) {
      const boxesAbove = cell.above.filter(other => other.width), followed = boxesAbove.length ? boxesAbove : cell.above;
      // The slight pull to the middle keeps a deep graph from drifting sideways.
      cell.wish = followed.reduce((sum, other) => sum + other.x, 0) / (followed.length || 1) * (cell.width ? 0.7 : 1);
    }
    spread(row);
  }
  return { cells, all: rows.flat(), height: rows.length * ROW + 20 };
}

// drawGraph returns the picture, and a function that marks one box and its edges.
function drawGraph(boxes, isNew, onPick) {
  const { cells, all, height } = layOut(boxes);
  const reach = all.reduce((most, cell) => Math.max(most, Math.abs(cell.x) + cell.width / 2), 0) + 20;
  const top = cell => cell.row * ROW + 20;
  const curve = (from, to) => {
    const start = top(from) + BOX_HEIGHT, middle = (start + top(to)) / 2;
    return `M${from.x} ${start}C${from.x} ${middle} ${to.x} ${middle} ${to.x} ${top(to)}` + (to.width ? "" : `v${BOX_HEIGHT}`);
  };
  const edges = [], touching = boxes.map(() => []);
  const connect = (path, ...ends) => {
    edges.push(svg("path", { class: "edge", d: path }));
    for (const i of ends) touching[i].push(edges.at(-1));
    return edges.at(-1);
  };
  const trunks = cells.map((cell, i) => cell.trunk.length && connect(cell.trunk.map(part => curve(part.above[0], part)).join(""), i));
  const shapes = boxes.map((box, i) => {
    const cell = cells[i];
    (box.reads ?? []).forEach((j, k) => {
      connect(curve(cell.above[k], cell), i, j);
      if (!cell.above[k].width) touching[i].push(trunks[j]);
    });
    const shape = svg("g", { class: "box " + familyOf(box.op, box.host), transform: `translate(${cell.x} ${top(cell)})`, "text-anchor": "middle" },
      svg("rect", { x: -cell.width / 2, width: cell.width, height: BOX_HEIGHT, rx: 6 }),
      svg("text", { class: "op", y: 16 }, clip(box.op)),
      svg("text", { y: 30 }, clip(box.type ?? "")),
      isNew[i] && svg("circle", { cx: cell.width / 2 - 1, cy: 1, r: 5 }));
    shape.onclick = () => onPick(i);
    return shape;
  });
  let lit = [];
  const mark = i => {
    for (const element of lit) element.classList.remove("lit");
    for (const element of lit = [shapes[i], ...touching[i]]) element.classList.add("lit");
    return shapes[i];
  };
  return { picture: svg("svg", { width: 2 * reach, height, viewBox: `${-reach} 0 ${2 * reach} ${height}` }, edges, shapes), mark };
}
