// What a search means.

import type { Fn } from './profile';

/** Before a library, a source file or a kind of code, it keeps names of functions out of the search. */
export const ONLY_IN = 'in:';

/** "libc.so.6" also goes by "libc.so" and "libc", "[kernel]" by "kernel", "/src/a.js" by "a.js". */
function homesOf({ library, file, kind }: Fn): string[] {
  const stems = [...library.matchAll(/[-.]/g)].map(({ index }) => library.slice(0, index));
  return [library, library.replace(/^\[(.*)\]$/, '$1'), ...stems, file.slice(file.lastIndexOf('/') + 1), kind];
}

export class Finder {
  private readonly lowerNames: string[];
  private readonly functionsByHome = new Map<string, number[]>();

  constructor(private readonly functions: Fn[]) {
    this.lowerNames = functions.map(({ name }) => name.toLowerCase());
    functions.forEach((each, fn) => {
      for (const home of homesOf(each)) {
        const residents = this.functionsByHome.get(home) ?? [];
        this.functionsByHome.set(home, residents);
        residents.push(fn);
      }
    });
    for (const vague of ['', 'native', 'label']) this.functionsByHome.delete(vague);
  }

  /**
   * By function, 1 if it matches. Part of a name is enough. A home must match whole, or "parse" would find everything
   * in a program called "parser"; only "lib…" may be unfinished. Throws a SyntaxError for a bad regular expression.
   */
  find(search: string): Uint8Array {
    const [, source, flags] = /^\/(.+)\/([a-z]*)$/.exec(search) ?? [];
    if (source) {
      const stateless = flags.replace(/[gy]/g, '');
      const part = new RegExp(source, stateless);
      const whole = new RegExp(`^(?:${source})$`, stateless);
      return this.mark(
        (fn) => part.test(this.functions[fn].name),
        (home) => whole.test(home),
      );
    }
    const lower = search.toLowerCase();
    const onlyHomes = lower.startsWith(ONLY_IN) && !lower.startsWith(`${ONLY_IN}:`);
    const text = onlyHomes ? lower.slice(ONLY_IN.length).trim() : lower;
    return this.mark(
      (fn) => !onlyHomes && this.lowerNames[fn].includes(text),
      (home) => (text.startsWith('lib') ? home.toLowerCase().startsWith(text) : home.toLowerCase() === text),
    );
  }

  private mark(byName: (fn: number) => boolean, byHome: (home: string) => boolean): Uint8Array {
    const marks = new Uint8Array(this.functions.length).map((_, fn) => Number(byName(fn)));
    for (const [home, residents] of this.functionsByHome) if (byHome(home)) for (const fn of residents) marks[fn] = 1;
    return marks;
  }
}
