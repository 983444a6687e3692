export const code = (letter: string): number => letter.charCodeAt(0);
export const KEEPALIVE = code('k');
export const BEGIN = code('B');
export const COMMIT = code('C');
export const RELATION = code('R');
export const INSERT = code('I');
export const UPDATE = code('U');
export const DELETE = code('D');
export const TRUNCATE = code('T');
export const NEW_ROW = code('N');
export const OLD_ROW = code('O');
export const COMMAND_COMPLETE = code('C');

/** The bytes before a pgoutput message: `w`, two places in the log and a time. */
export const DATA_HEADER = 25;
