// What the name of a function says that it does. A rehearsal decides whether a statement does I/O. Names decide the
// rest: which I/O only connects a client, and whether a statement that cannot be repeated was set-up.

/** It does something, or gives something, and sets nothing up. */
export const HAS_EFFECT: RegExp =
  /^(log|info|warn(ing)?|error|debug|trace|fatal|verbose|silly|http|time(End)?|table|(write|print|send|exec|get|parse|safeParse|validate|assert|check|read|to[A-Z])\w*|emit|query|run|post|patch|request|fetch|publish|end|close|destroy|quit|disconnect|flush|stop|pipe|listen|exit|expect|describe|test|it|forEach|map|__name|_+export\w*|.*exportName__)$/;

/** Called on a package with an argument, it sets that up, even when the program uses the result. */
export const ALWAYS_SETS_UP: RegExp =
  /^(config(ure)?|use|extend|init|mixin|plugin|seed|locale|language|changeLanguage|(enable|disable|register)\w*|(define|update)Locale|set(Default|Global|TypeParser|Locale)\w*)$/;

/** It prepares something for use, so tasks would miss it even if it also does I/O. */
export const INITIALISES: RegExp =
  /^(\$?connect|open|init\w*|load\w*|log[iI]n|config\w*|set[uU]p\w*|register\w*|use|extend|changeLanguage|pragma|function|aggregate)$/;

/** It opens a client's connection, or configures that one connection, which is a part of building the client. */
export const CONNECTS: RegExp = /^(\$?connect|open|pragma|function|aggregate|loadExtension|defaultSafeIntegers)$/;

/** It changes a setting. */
export const CONFIGURES: RegExp =
  /^(?!.*Sync$)((set|add|define|enable|disable|install|apply|extend|use|unregister)([A-Z_]\w*)?|(update|remove|reset)[A-Z]\w*|locale|language|mixin|plugin|seed|assign|defineProperty)$/;

/** On a package, it changes a setting even if it also does I/O. */
export const SETS: RegExp = /^(set|define|enable|disable)[A-Z]\w*(?<!Sync)$/;

/** It makes something that is to be kept, as opposed to fetching or doing something. */
export const MAKES: RegExp = /^\$?(connect|create|open|init|load|compile|from|make|build|read)\w*$/;

/** Tasks do not miss it. */
export const LISTENS: RegExp = /^(on|once|addListener|parse)$/;

/** SQL that changes a setting of the connection that runs it. */
export const SESSION_SQL: RegExp = /^\s*(set|pragma|use|attach)\s/i;

/** These packages' functions change their arguments, as `_.merge(a, b)` does, and not the package. */
export const HELPER_PACKAGES: RegExp = /^(lodash([.-].*)?|underscore|ramda|es-toolkit|remeda|dot-prop)$/;

/** It starts a random generator's sequence. */
export const SEEDS: RegExp = /^(seed|setSeed)$/;

/** What these packages make is a random generator. */
export const RANDOM_PACKAGES: RegExp =
  /^(seedrandom|alea|chance|pure-rand|random(-js|-seed)?|rand-seed|mersenne-?twister|d3-random|@faker-js\/faker)$/;
