// Turns the flat lists of flames.c into trees. No function here recurses: stacks may be 16,384 deep.

const FRAME_FIELDS = 5;
// Where perf had no name it prints an address, which differs in every run.
const BARE_ADDRESS = /^0x[\da-f]+$/iu;

// What tells a function from its namesakes, from a row of the report's functions or the like.
export function functionId({ name, module, kind, file }) {
  return [name, module, kind === "python" && file].join("\n");
}

// perf report gives a part of some rows no stack. Among the roots, those parts would look like threads' entries.
function setBareRowsApart(nodes) {
  const [root] = nodes;
  const group = { ...root, name: "[no stack in the text]", width: 0, self: 0, samples: 0, caller: root };
  const bare = nodes.filter(node => node.caller === root && node.self > 0).map(node => {
    const part = { ...node, width: node.self, samples: Math.round(node.samples * node.self / node.width) };
    Object.assign(node, { width: node.width - part.width, self: 0, samples: node.samples - part.samples });
    group.width += part.width;
    group.samples += part.samples;
    return { ...part, caller: group, isBare: true };
  });
  if (!bare.length) return nodes;
  const callers = new Set(nodes.map(node => node.caller));
  return [...nodes.filter(node => node.width > 0 || callers.has(node)), group, ...bare];
}

// Nodes come callers first, with the root at 0. A node's width is its share of the tree, from 0 to 1.
export function unpackTree(flames, tree) {
  const nodes = [{
    name: tree.name, module: "", kind: "label", width: 1, self: tree.self / flames.width, samples: tree.samples,
  }];
  for (let at = 0; at < tree.frames.length; at += FRAME_FIELDS) {
    const [caller, place, total, self, samples] = tree.frames.slice(at, at + FRAME_FIELDS);
    const [name, module, kind, file, line] = flames.functions[place];
    const [width, own] = [total / flames.width, self / flames.width];
    nodes.push({ name, module, kind, file, line, samples, width, self: own, caller: nodes[caller + 1] });
  }
  return flames.has_bare_rows ? setBareRowsApart(nodes) : nodes;
}

// Gives each node its depth, its callees with the widest first, and its left edge.
export function arrange(nodes) {
  for (const node of nodes) {
    node.callees = [];
    node.depth = node.caller ? node.caller.depth + 1 : 0;
    node.caller?.callees.push(node);
  }
  nodes[0].left = 0;
  for (const node of nodes) {
    let { left } = node;
    node.callees.sort((one, other) => other.width - one.width);
    for (const callee of node.callees) {
      callee.left = left;
      left += callee.width;
    }
  }
  return nodes;
}

// Marks the nodes that pass a test, if there is one. Returns the outermost, so that none counts twice, widest first.
export function markMatches(nodes, test) {
  for (const node of nodes) {
    node.matches = Boolean(test && node.caller && test(node));
    node.isUnderMatch = Boolean(node.caller?.matches || node.caller?.isUnderMatch);
  }
  for (const node of [...nodes].reverse()) {
    node.leadsToMatch = node.matches || node.callees.some(callee => callee.leadsToMatch);
  }
  return nodes.filter(node => node.matches && !node.isUnderMatch).sort((one, other) => other.width - one.width);
}

// Joins two trees by the names along each path. Each side is {nodes, amount}, where amount is what its
// whole tree stands for. A joined node has both amounts, and their sum decides its width.
export function joinTrees(sides) {
  const joined = [{ name: "", module: "", amounts: [0, 0], self: 0, byName: new Map() }];
  sides.forEach(({ nodes, amount }, side) => {
    const twins = new Map();
    for (const node of nodes) {
      const caller = twins.get(node.caller);
      const name = BARE_ADDRESS.test(node.name) ? "[address]" : node.name;
      let twin = caller ? caller.byName.get(name) : joined[0];
      if (!twin) {
        const { module, kind, file, isBare } = node;
        twin = { module, kind, file, isBare, caller, amounts: [0, 0], self: 0, byName: new Map() };
        caller.byName.set(name, twin);
        joined.push(twin);
      }
      twin.name = name;
      twin.amounts[side] += node.width * amount;
      twin.self += node.self * amount;
      twins.set(node, twin);
    }
  });
  const whole = joined[0].amounts[0] + joined[0].amounts[1];
  for (const node of joined) {
    node.width = (node.amounts[0] + node.amounts[1]) / whole;
    node.self /= whole;
  }
  return joined;
}
