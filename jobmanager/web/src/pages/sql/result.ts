import { isNumeric, type Change, type Column, type Page, type Row, type SortKey } from "../../api/gateway";

// A query may run for days, so only the newest of its rows and changes are kept.
export const MOST_ROWS = 10_000;

function compare<Value>(left: Value, right: Value): number {
  return Number(left > right) - Number(left < right);
}

/** The values of any other type are written so that their text is in their order. */
function compareValues(left: string, right: string, column: Column): number {
  if (!isNumeric(column)) return compare(left, right);
  // Numbers too close for a double to tell apart have the same sign, and differ in their last digits.
  return compare(Number(left), Number(right)) || compare(left, right) * Math.sign(Number(left));
}

/** A statement's answer so far: its latest changes, and the table that the changes make. */
export class Result {
  columns: Column[] = [];
  jobId?: string;
  isQuery = false;
  hasContent = false;
  warnings: string[] = [];
  changes: Change[] = [];
  changeCount = 0;
  hasLostRows = false;
  order: SortKey[] = [];

  /** In the order of their places. An update keeps its row's place. */
  private readonly rowsByPlace = new Map<number, Row>();
  private readonly placesByContent = new Map<string, Set<number>>();
  private nextPlace = 0;
  /** The place of a row that has been taken back, and whose new version should come next. */
  private vacated?: number;

  rows(): Row[] {
    return [...this.rowsByPlace.values()].sort((left, right) => this.compareRows(left, right));
  }

  add(page: Page): void {
    if (page.millrace?.warnings.length) this.warnings = page.millrace.warnings;
    this.order = page.millrace?.order ?? this.order;
    this.jobId ??= page.jobID;
    this.isQuery ||= page.isQueryResult ?? false;
    this.hasContent ||= page.resultKind === "SUCCESS_WITH_CONTENT";
    if (page.results?.columns.length) this.columns = page.results.columns;
    const changes = page.results?.data ?? [];
    for (const change of changes) this.apply(change);
    this.changes = this.changes.concat(changes).slice(-MOST_ROWS);
    this.changeCount += changes.length;
    // A page may end between the two halves of an update, but an empty one shows that no second half is coming.
    if (changes.length === 0) this.dropVacated();
    for (const [place, row] of this.rowsByPlace) {
      if (this.rowsByPlace.size <= MOST_ROWS) break;
      this.unlist(row, place);
      this.rowsByPlace.delete(place);
      this.hasLostRows = true;
    }
  }

  private compareRows(left: Row, right: Row): number {
    for (const { column, descending, nullsLast } of this.order) {
      const type = column === null ? undefined : this.columns[column];
      if (column === null || !type) break;
      const [one, other] = [left[column] ?? null, right[column] ?? null];
      if (one === other) continue;
      if (one === null || other === null) return (one === null) === nullsLast ? 1 : -1;
      return compareValues(one, other, type) * (descending ? -1 : 1);
    }
    return 0;
  }

  private apply({ kind, fields }: Change): void {
    if (kind !== "UPDATE_AFTER") this.dropVacated();
    const content = JSON.stringify(fields);
    const places = this.placesByContent.get(content) ?? new Set<number>();
    if (kind === "INSERT" || kind === "UPDATE_AFTER") {
      const place = this.vacated ?? this.nextPlace++;
      this.vacated = undefined;
      this.rowsByPlace.set(place, fields);
      this.placesByContent.set(content, places.add(place));
      return;
    }
    [this.vacated] = places;
    if (this.vacated !== undefined) this.unlist(fields, this.vacated);
    if (kind === "DELETE") this.dropVacated();
  }

  private unlist(row: Row, place: number): void {
    const content = JSON.stringify(row);
    const places = this.placesByContent.get(content);
    places?.delete(place);
    if (places?.size === 0) this.placesByContent.delete(content);
  }

  private dropVacated(): void {
    if (this.vacated !== undefined) this.rowsByPlace.delete(this.vacated);
    this.vacated = undefined;
  }
}
