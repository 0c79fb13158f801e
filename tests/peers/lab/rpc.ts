// JSON-RPC messages, as loosely typed as the wire.

export type Fields = Record<string, any>;

export interface Message {
  id?: string | number;
  method?: string;
  params?: Fields;
  result?: Fields;
  error?: Fields;
}

/** Where the messages that belong to one request go. */
export interface Channel {
  send(message: Message): void;
  /** Drops the connection without an answer. */
  cut(): void;
}

/** Thrown to end a request early with this answer. */
export class Answer {
  readonly message: Message;

  constructor(message: Message) {
    this.message = message;
  }
}

export const failure = (code: number, message: string, data?: unknown) =>
  new Answer({ error: { code, message, data } });

export const encode = (message: Message) => JSON.stringify({ jsonrpc: "2.0", ...message });

/** Keeps the digits of integers that a double would round. */
export const decode = (text: string): Message =>
  JSON.parse(text, (_key, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source!) : value,
  );
