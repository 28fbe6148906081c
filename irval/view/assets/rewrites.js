// The lines of a diff that are one instruction before and after the pass, and the part in which the two differ.

const WORDS = /\s*(?:[\w%@.]+|\S)/g;
const RESULT = /(\S+) = /;

/**
 * Gives each such line its `twin`. In one run of changes, twins have the same result. If the run replaces just one
 * line with another, those two are twins.
 */
export function findTwins(lines) {
  let run = [];
  for (const line of [...lines, { sign: " " }]) {
    if (line.sign !== " ") {
      run.push(line);
    } else if (run.length > 0) {
      pairWithin(run);
      run = [];
    }
  }
}

function pairWithin(run) {
  const keyOf = (line) => (run.length === 2 ? "only" : RESULT.exec(line.text)?.[1]);
  const removed = new Map(run.filter((line) => line.sign === "-").map((line) => [keyOf(line), line]));
  removed.delete(undefined);
  for (const line of run.filter(({ sign }) => sign === "+")) {
    const twin = removed.get(keyOf(line));
    if (twin && !twin.twin) [line.twin, twin.twin] = [twin, line];
  }
}

/** The range of a line between the words that start and end its twin too; none if it has no twin. */
export function rewrittenRanges({ text, twin }) {
  if (!twin) return [];
  const [own, other] = [text, twin.text].map((each) => [...each.matchAll(WORDS)]);
  const areSame = (n) => own.at(n)[0].trim() === other.at(n)[0].trim();
  const most = Math.min(own.length, other.length);
  let [head, tail] = [0, 0];
  while (head < most && areSame(head)) head += 1;
  while (head + tail < most && areSame(-1 - tail)) tail += 1;
  const words = own.slice(head, own.length - tail);
  if (words.length === 0) return [];
  const endOf = (word) => word.index + word[0].length;
  return [[endOf(words[0]) - words[0][0].trim().length, endOf(words.at(-1)), "rewritten"]];
}
