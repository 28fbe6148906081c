// Laying out a function by its nesting. A body is a column, an if is two columns side by side, and a loop is a frame.
// A jump runs down the free lanes beside the columns that it leaves, so that no edge crosses a block.

const ROW_GAP = 40;
const COLUMN_GAP = 44;
const FRAME_PADDING = 30;
const MARGIN = 44;
const ARROW_INSET = 12;

/** For each kind of edge: the side that it takes, how far out its lane is, and how far below a node it turns. */
const LANES = {
  next: { side: 1, out: 0, down: ROW_GAP / 2 },
  repeat: { side: -1, out: 14, down: 12 },
  break: { side: 1, out: 14, down: 12 },
  leave: { side: 1, out: 21, down: 6 },
};

/**
 * Gives each node of a graph its `x` (of the axis), `top`, `height`, and extents `left` and `right` of the axis.
 * `measure` gives a block's width and height. Returns the size of the whole, and its edges.
 */
export function layOut(graph, measure) {
  const { nodes } = graph;
  const root = { kind: "function", columns: [] };
  addColumn(root, graph.body, nodes);
  for (const node of nodes) {
    node.columns = [];
    const bodies = node.kind === "loop" ? [node.bodies.flat()] : (node.bodies ?? []);
    for (const body of bodies) addColumn(node, body, nodes);
  }
  // Nodes are in printed order, so each comes after the one that holds it.
  for (const node of [...nodes.toReversed(), root]) setSize(node, measure);
  Object.assign(root, { x: root.left, top: 0 });
  for (const node of [root, ...nodes]) placeContents(node);
  const edges = nodes.flatMap((from) => (from.to ?? []).map((place) => edgeBetween(from, nodes[place])));
  return { width: root.left + root.right, height: root.height, edges };
}

function addColumn(owner, places, nodes) {
  const column = { owner, nodes: places.map((place) => nodes[place]) };
  for (const [n, node] of column.nodes.entries()) Object.assign(node, { column, next: column.nodes[n + 1] });
  owner.columns.push(column);
}

function setSize(node, measure) {
  if (node.kind === "block") {
    const { width, height } = measure(node);
    Object.assign(node, { left: width / 2, right: width / 2, height });
    return;
  }
  for (const column of node.columns) {
    column.left = column.nodes.reduce((most, each) => Math.max(most, each.left), 0);
    column.right = column.nodes.reduce((most, each) => Math.max(most, each.right), 0);
    column.height = column.nodes.reduce((sum, each) => sum + each.height + ROW_GAP, -ROW_GAP);
  }
  const [first, second] = node.columns;
  if (second) {
    const apart = first.right + COLUMN_GAP + second.left;
    const width = first.left + apart + second.right;
    first.offset = first.left - width / 2;
    second.offset = first.offset + apart;
    Object.assign(node, { left: width / 2, right: width / 2, height: Math.max(first.height, second.height), inset: 0 });
  } else {
    const inset = node.kind === "loop" ? FRAME_PADDING : MARGIN;
    first.offset = 0;
    Object.assign(node, { left: first.left + inset, right: first.right + inset, inset: FRAME_PADDING });
    node.height = first.height + 2 * FRAME_PADDING;
  }
}

function placeContents(node) {
  for (const column of node.columns) {
    column.x = node.x + column.offset;
    let top = node.top + node.inset;
    for (const inner of column.nodes) {
      Object.assign(inner, { x: column.x, top });
      top += inner.height + ROW_GAP;
    }
  }
}

function kindOfEdge(from, to) {
  if (from.jump === "break") return "break";
  if (from.jump === "continue" || to.top <= from.top) return "repeat";
  return from.jump ? "leave" : "next";
}

/** An edge's `kind` and the `points` of its line. One that enters an arm of an if has a `label`. */
function edgeBetween(from, to) {
  const kind = kindOfEdge(from, to);
  const { side, out, down } = LANES[kind];
  const points = [[from.x, from.top + from.height]];
  const goDown = (y) => points.push([points.at(-1)[0], y]);
  const goAcross = (x) => points.push([x, points.at(-1)[1]]);
  const goToLane = (column) => goAcross(column.x + side * (out + (side < 0 ? column.left : column.right)));
  let node = from;
  // Leave each if and loop that does not hold the target.
  while (kind !== "next" && node.column !== to.column && node.column.owner.column) {
    if (node.next) {
      goDown(node.top + node.height + down);
      goToLane(node.column);
    }
    node = node.column.owner;
  }
  if (kind === "next" || node.next === to) {
    goDown(to.top - ROW_GAP / 2);
    goAcross(to.x);
    goDown(to.top);
  } else {
    goDown(node.top + node.height + down);
    goToLane(node.column);
    goDown(to.top + ARROW_INSET);
    goAcross(to.x + side * to.right);
  }
  const arm = from.next?.kind === "if" ? from.next.columns.indexOf(to.column) : -1;
  return { kind, points, label: ["then", "else"][arm] };
}
