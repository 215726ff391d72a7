// What a search means.

import { Expressions } from './expressions';
import type { Fn } from './profile';

/** Before a library, a source file or a kind of code, it keeps names of functions out of the search. */
export const ONLY_IN = 'in:';

export interface Found {
  /** By function, 1 if it matches. */
  marks: Uint8Array | null;
  /** Why there are no marks. */
  error: string;
  /** The marks are still those of the search before. */
  isPending: boolean;
}

const NOTHING: Found = { marks: null, error: '', isPending: false };

/** "libc.so.6" also goes by "libc.so" and "libc", "[kernel]" by "kernel", "/src/a.js" by "a.js". */
function homesOf({ library, file, kind }: Fn): string[] {
  const stems = [...library.matchAll(/[-.]/g)].map(({ index }) => library.slice(0, index));
  return [library, library.replace(/^\[(.*)\]$/, '$1'), ...stems, file.slice(file.lastIndexOf('/') + 1), kind];
}

/** What the legend calls its colour. */
function chipOf({ library, kind }: Fn): string {
  return kind === 'native' ? library : kind;
}

/** "read|write" and "^str" do. "operator||" does not, since it would match everything. */
function looksLikeExpression(search: string): boolean {
  try {
    return /[|*^$\\]|\.\+/.test(search) && !new RegExp(search).test('');
  } catch {
    return false;
  }
}

export class Finder {
  private readonly lowerNames: string[];
  private readonly functionsByHome = new Map<string, number[]>();
  private readonly expressions = new Expressions();
  private search = '';
  private found = NOTHING;

  /** `onAnswer` is called when a search that was pending is so no longer. */
  constructor(
    private readonly functions: Fn[],
    private readonly onAnswer: () => void,
  ) {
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
   * Part of a name is enough. A home must match whole, or "parse" would find everything in a program called "parser";
   * only "lib…" may be unfinished.
   */
  find(search: string): Found {
    if (search === this.search) return this.found;
    this.search = search;
    this.expressions.cancel();
    this.found = search === '' ? NOTHING : this.begin(search);
    return this.found;
  }

  private begin(search: string): Found {
    const [, source, flags] = /^\/(.+)\/([a-z]*)$/.exec(search) ?? [];
    if (source) return this.beginExpression(source, flags.replace(/[gy]/g, ''));
    const marks = this.markText(search);
    return !marks.includes(1) && looksLikeExpression(search)
      ? this.beginExpression(search, 'i')
      : { ...NOTHING, marks };
  }

  private markText(search: string): Uint8Array {
    const lower = search.toLowerCase();
    const onlyHomes = lower.startsWith(ONLY_IN) && !lower.startsWith(`${ONLY_IN}:`);
    const text = onlyHomes ? lower.slice(ONLY_IN.length).trim() : lower;
    const hasChip = (fn: number) => chipOf(this.functions[fn]).toLowerCase() === text;
    if (onlyHomes && this.functions.some((_, fn) => hasChip(fn))) return this.mark(hasChip, () => false);
    return this.mark(
      (fn) => !onlyHomes && this.lowerNames[fn].includes(text),
      (home) => (text.startsWith('lib') ? home.toLowerCase().startsWith(text) : home.toLowerCase() === text),
    );
  }

  private beginExpression(source: string, flags: string): Found {
    try {
      new RegExp(source, flags);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      return { ...NOTHING, error: error.message };
    }
    const parts = this.functions.map(({ name }) => name);
    this.expressions.ask({ source, flags, parts, wholes: [...this.functionsByHome.keys()] }, (answer) => {
      if (answer === 'too slow') {
        this.found = { ...NOTHING, error: 'This expression takes too long. Avoid a repeat within a repeat.' };
      } else {
        const marks = this.mark(
          (fn) => answer.parts[fn],
          (_, index) => answer.wholes[index],
        );
        this.found = { ...NOTHING, marks };
      }
      this.onAnswer();
    });
    return { marks: this.found.marks, error: '', isPending: true };
  }

  private mark(byName: (fn: number) => boolean, byHome: (home: string, index: number) => boolean): Uint8Array {
    const marks = new Uint8Array(this.functions.length).map((_, fn) => Number(byName(fn)));
    [...this.functionsByHome].forEach(([home, residents], index) => {
      if (byHome(home, index)) for (const fn of residents) marks[fn] = 1;
    });
    return marks;
  }
}
