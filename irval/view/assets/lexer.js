// Runs the rules of irval's Pygments lexer, which come with the data. A token's kind is such as `Name Variable`.

const VALUE_KIND = "Name Variable";
const BLOCK_KIND = "Name Label";
const SKIPPED_KINDS = ["Name Property", "Text Whitespace"];
const LONGEST_LEXED = 2000;

export class Lexer {
  #rules;
  #known = new Map();

  constructor(rules) {
    this.#rules = rules.map(([pattern, kinds]) => [new RegExp(pattern, "y"), kinds]);
  }

  /** The tokens of a line, each with its `text`, `kind` and `start`. The rest of a very long line is one token. */
  tokens(line) {
    if (!this.#known.has(line)) this.#known.set(line, this.#lex(line));
    return this.#known.get(line);
  }

  /** The tokens of a line that are the value or the block of this name. */
  mentions(line, name) {
    return line.includes(name) ? this.tokens(line).filter((token) => token.text === name && isChoosable(token)) : [];
  }

  /** The values and blocks in a line, each once. */
  names(line) {
    const tokens = this.tokens(line).filter(isChoosable);
    return [...new Set(tokens.map((token) => token.text))];
  }

  /** Whether a line gives this value its value: an `=` follows the name. */
  defines(line, name) {
    if (!line.includes(name)) return false;
    const tokens = this.tokens(line).filter((token) => !SKIPPED_KINDS.includes(token.kind));
    return tokens.some((token, n) => token.text === name && tokens[n + 1]?.text === "=");
  }

  #lex(line) {
    const tokens = [];
    let start = 0;
    while (start < line.length) {
      for (const [text, kind] of this.#match(line, start)) {
        if (!text) continue;
        tokens.push({ text, kind, start });
        start += text.length;
      }
    }
    return tokens;
  }

  #match(line, start) {
    for (const [pattern, kinds] of start < LONGEST_LEXED ? this.#rules : []) {
      pattern.lastIndex = start;
      const found = pattern.exec(line);
      if (found) return Array.isArray(kinds) ? kinds.map((kind, n) => [found[n + 1], kind]) : [[found[0], kinds]];
    }
    return [[line.slice(start), "Text"]];
  }
}

export function isChoosable(token) {
  return token.kind === VALUE_KIND || token.kind === BLOCK_KIND;
}
