import { printable } from '../terminal.js';

/** Aligns rows as kubectl does. Columns never shrink, so rows that come later line up with earlier ones. */
export class Table {
  private readonly widths: number[] = [];

  lines(rows: string[][]): string[] {
    const cells = rows.map((row) => row.map((cell) => printable(cell).replaceAll('\t', ' ')));
    for (const row of cells) row.forEach((cell, i) => (this.widths[i] = Math.max(this.widths[i] ?? 0, cell.length)));
    return cells.map((row) =>
      row
        .map((cell, i) => cell.padEnd(this.widths[i] ?? 0))
        .join('   ')
        .trimEnd(),
    );
  }
}
