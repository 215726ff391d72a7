// Types and comments, so that no line stays where it is: «€𝔁».
export interface Item {
  id: number;
  price: number;
}

export function dedupe(cart: Item[]): Item[] {
  const out: Item[] = [];
  for (const item of cart) {
    let isKnown = false;
    for (let i = 0; i < out.length; i++) if (Math.sqrt(out[i].id) === Math.sqrt(item.id)) isKnown = true;
    if (!isKnown) out.push(item);
  }
  return out;
}

export const fill = (length: number): Item[] => Array.from({ length }, (_, id) => ({ id, price: id }));
