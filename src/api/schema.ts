/** The types of single values. `number` is a 64-bit float, `timestamp` is as fine as its values, and `date` is a day in UTC. */
export type ScalarType =
  | 'string'
  | 'boolean'
  | 'number'
  | 'float32'
  | 'int32'
  | 'int64'
  | 'timestamp'
  | 'date'
  | 'bytes'
  | `decimal(${number},${string})`;

/** The type of a column, in the shape of its values: `['string']` is a list, and `new Map([['string', 'int32']])` a map. */
export type ColumnType = ScalarType | readonly [ColumnType] | ReadonlyMap<ScalarType, ColumnType> | Schema;

/** The columns of a Parquet or an Arrow file, or the properties of a nested object. Any of them may be null. */
export interface Schema {
  /** The type of the column of this name. */
  readonly [column: string]: ColumnType;
}

/** What the cells of each type are read as. An empty cell is `null`, unless its type is `string`. */
export interface CsvValues {
  /** As it is. */
  string: string;
  /** `true` or `false`, in any case. */
  boolean: boolean | null;
  /** With a decimal point, and no separator between thousands. */
  number: number | null;
  /** A whole number that fits in 32 bits. */
  int32: number | null;
  /** A whole number that fits in 64 bits. */
  int64: bigint | null;
  /** As in ISO 8601. Without an offset, it is in UTC. */
  timestamp: Date | null;
  /** `2024-12-31`, as midnight UTC. */
  date: Date | null;
}

/** How to convert the columns of a CSV file. A function that throws, or gives NaN, makes the row a bad one. */
export type CsvSchema = Readonly<Record<string, keyof CsvValues | ((text: string) => unknown)>>;

/** A row of a CSV file that is read with the schema `S`. Its other columns are strings. */
export type CsvRow<S extends CsvSchema> = {
  -readonly [Name in keyof S]: S[Name] extends (text: string) => infer Value
    ? Value
    : CsvValues[S[Name] & keyof CsvValues];
} & Record<string, string>;

type RequiredKeys<Row> = keyof {
  [Name in keyof Row as Record<never, never> extends Pick<Row, Name> ? never : Name]: 0;
};

/** One member of a union. */
type OneOf<Union> = (Union extends unknown ? (give: () => Union) => void : never) extends (give: infer All) => void
  ? All extends () => infer Last
    ? Last
    : never
  : never;

/** A tuple with an `Item` for each member of `Union`. */
type TupleFor<Union, Item, Tuple extends unknown[] = []> = [Union] extends [never]
  ? Tuple
  : TupleFor<Exclude<Union, OneOf<Union>>, Item, [...Tuple, Item]>;

/** A list of names that leaves out no property of `Row`, as far as the compiler can see what is in the list. */
export type NamesOfEveryColumn<Row> =
  | (readonly string[] & {
      /** Only a tuple has this property, so this is a list whose contents the compiler cannot see. */
      readonly 0?: never;
    })
  | Readonly<TupleFor<RequiredKeys<Row>, keyof Row & string>>
  | readonly [...TupleFor<RequiredKeys<Row>, string>, string, ...string[]];
