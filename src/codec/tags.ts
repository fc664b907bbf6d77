// The first byte of an encoded value.
export const UNDEFINED = 0;
export const NULL = 1;
export const FALSE = 2;
export const TRUE = 3;
export const INT32 = 4;
export const FLOAT64 = 5;
export const STRING = 6;
export const BIGINT = 7;
export const REGISTERED_SYMBOL = 8;
export const WELL_KNOWN_SYMBOL = 9;
/** An array with no holes and no other properties. */
export const ARRAY = 10;
/** A plain object: its shape, then its values. */
export const RECORD = 11;
/** An object that appeared earlier in the same value. */
export const SEEN = 12;
/** Any other object: a shell, then its contents. */
export const SHELL = 13;
/** The same, with the contents after the end of the value, so that no nesting overflows the stack. */
export const SHELL_FILLED_LATER = 14;
/** An instance that its class turns into plain state with `toFiresteel()`. */
export const CUSTOM = 15;
/** A class itself, as some libraries keep one on each instance. */
export const CLASS = 16;
/** An `ARRAY` of nothing but numbers. */
export const NUMBERS = 17;
/** Whatever a subclass of the writer put there. */
export const EXTENSION = 18;
/** A `PreciseDate`: its milliseconds, its nanoseconds past those, then its properties. */
export const PRECISE_DATE = 19;
/** Never starts a value, so a container can use it as a marker. */
export const RESERVED = 127;
/** Tags from here up are the integers 0 to 127. */
export const SMALL_INT = 128;

// The first byte of a property in a shell's contents.
export const NO_MORE_PROPERTIES = 0;
export const PROPERTY = 1;
export const HIDDEN_PROPERTY = 2;
export const ACCESSOR = 3;
export const HIDDEN_ACCESSOR = 4;
