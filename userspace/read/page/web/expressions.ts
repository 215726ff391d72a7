// Regular expressions are tried in a worker, because some take years and only a worker can be stopped.

const LONGEST_MS = 1500;

export interface Question {
  source: string;
  flags: string;
  /** The expression must match a part of these, and the whole of those. */
  parts: string[];
  wholes: string[];
}

export type Answer = Record<'parts' | 'wholes', boolean[]> | 'too slow';

/** This is the worker's whole script, so it may use nothing from around it. */
function serve(): void {
  self.onmessage = ({ data: { source, flags, parts, wholes } }: MessageEvent<Question>) => {
    postMessage('begun');
    const part = new RegExp(source, flags);
    const whole = new RegExp(`^(?:${source})$`, flags);
    postMessage({ parts: parts.map((text) => part.test(text)), wholes: wholes.map((text) => whole.test(text)) });
  };
}

export class Expressions {
  private readonly script = URL.createObjectURL(new Blob([`(${serve})()`], { type: 'text/javascript' }));
  private worker: Worker | null = null;
  private isBusy = false;
  private timer = 0;

  /** The question before, if it is still open, gets no answer. */
  ask(question: Question, take: (answer: Answer) => void): void {
    this.cancel();
    this.worker ??= new Worker(this.script);
    this.isBusy = true;
    this.worker.onmessage = ({ data }: MessageEvent<Answer | 'begun'>) => {
      clearTimeout(this.timer);
      if (data === 'begun') {
        this.timer = setTimeout(() => {
          this.cancel();
          take('too slow');
        }, LONGEST_MS);
        return;
      }
      this.isBusy = false;
      take(data);
    };
    this.worker.postMessage(question);
  }

  cancel(): void {
    if (!this.isBusy) return;
    clearTimeout(this.timer);
    this.worker?.terminate();
    this.worker = null;
    this.isBusy = false;
  }
}
