// Undoes `irval/view/packing.py`.

export function sums(differences) {
  let sum = 0;
  return differences.map((difference) => {
    sum += difference;
    return sum;
  });
}

export function unpackLines({ forms, lineForms, firsts, distances }) {
  const [nextFirsts, nextDistances] = [sums(firsts).values(), distances.values()];
  return lineForms.map((number) => {
    const [start, afterFirst, ...others] = forms[number];
    if (afterFirst === undefined) return start;
    const first = nextFirsts.next().value;
    const operands = others.map((after) => `%${first - nextDistances.next().value}${after}`);
    return `${start}%${first}${afterFirst}${operands.join("")}`;
  });
}
