// What the name of a function says that it does. Names never make a statement run again: only a rehearsal does.
// They spare plain I/O that rehearsal, and decide whether a statement that cannot be repeated will be missed.

/** It does something, or gives something, and sets nothing up. */
export const HAS_EFFECT: RegExp =
  /^(log|info|warn(ing)?|error|debug|trace|fatal|verbose|silly|http|time(End)?|table|(write|print|send|exec|get|parse|safeParse|validate|assert|check|read|to[A-Z])\w*|emit|query|run|post|patch|request|fetch|publish|end|close|destroy|quit|disconnect|flush|stop|pipe|listen|exit|expect|describe|test|it|forEach|map|__name|_+export\w*|.*exportName__)$/;

/** It sets something up, even when the program uses its result. */
export const ALWAYS_SETS_UP: RegExp =
  /^(configure|use|extend|init|mixin|register\w*|(define|update)Locale|set(Default|Global|TypeParser|Locale)\w*)$/;

/** It prepares something for use, so tasks would miss it even if it also does I/O. */
export const INITIALISES: RegExp =
  /^(\$?connect|open|init\w*|load\w*|log[iI]n|config\w*|set[uU]p\w*|register\w*|use|extend|changeLanguage)$/;

/** It opens a client's connection, which is a part of building that client. */
export const CONNECTS: RegExp = /^(\$?connect|open)$/;

/** It changes a setting. */
export const CONFIGURES: RegExp =
  /^(?!.*Sync$)((set|add|define|enable|disable|install|apply|extend|use|unregister)([A-Z_]\w*)?|(update|remove|reset)[A-Z]\w*|locale|language|mixin|plugin|seed|assign|defineProperty)$/;

/** On a package, it changes a setting even if it also does I/O. */
export const SETS: RegExp = /^(set|define|enable|disable)[A-Z]\w*(?<!Sync)$/;

/** Helpers such as lodash's use these for changing their first argument. */
export const CHANGES_ARGUMENT: RegExp = /^(set|setWith|setProperty|extend|add|update|remove|assign)$/;

/** It makes something that is to be kept, as opposed to fetching or doing something. */
export const MAKES: RegExp = /^\$?(connect|create|open|init|load|compile|from|make|build|read)\w*$/;

export const LISTENS: RegExp = /^(on|once|addListener|parse)$/;
