/** From text to the syntax trees of its documents. JSON is read as YAML, so that its errors are located too. */
import { Composer, CST, Lexer, Parser, visit, type Document, type YAMLError } from 'yaml';
import { MAX_DEPTH } from '../../model/api/limits.js';
import { MAX_NESTING, MAX_TOKENS, type Budget } from './budget.js';
import type { SourceText } from './text.js';

export const TOO_DEEP = `this is nested too deeply; the limit for a JobSet is ${MAX_DEPTH} levels`;
export const NO_BREAK_SPACE = 'a no-break space (U+00A0) stands where YAML needs a plain space';

export function parseDocuments(source: SourceText, budget: Budget): Document.Parsed[] {
  if (/^\s*\/[/*]/.test(source.text))
    throw source.error(source.text.indexOf('/'), 'JSON has no comments, and those of YAML begin with #');
  // Scalars, merges and repeated keys are left to values.ts, which treats them as kubectl does.
  const composer = new Composer({ schema: 'failsafe', merge: false, uniqueKeys: false, strict: false });
  const documents: Document.Parsed[] = [];
  // The library makes an Error for each fault, and a file that is no YAML at all can hold one at every token.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    for (const document of composer.compose(tokensOf(source, budget), true, source.text.length)) {
      // Errors after the first are echoes of it.
      const [error] = document.errors;
      if (error) throw source.error(startOf(error, document), explain(error, source.text));
      if (document.contents?.range[0] !== document.contents?.range[1]) documents.push(document);
    }
    return documents;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** The library points to where it gave up looking for a closing quote, which may be the end of the file. */
function startOf({ message, pos: [end] }: YAMLError, document: Document.Parsed): number {
  let start = end;
  visit(document, {
    Scalar: (_key, { range, type }) => {
      if (message.startsWith('Missing closing') && range?.[1] === end && type?.startsWith('QUOTE')) start = range[0];
    },
  });
  return start;
}

/** Checks the limits token by token, before a tree that breaks them is built. */
function* tokensOf(source: SourceText, budget: Budget): Generator<CST.Token> {
  const parser = new Parser();
  const json = /^\s*\{/.test(source.text);
  let objectEnded = false;
  for (const lexeme of new Lexer().lex(source.text)) {
    if (objectEnded && lexeme === '{') {
      // JSON objects may follow each other with no separator, as jq prints them.
      yield* parser.end();
      yield* parser.next(CST.DOCUMENT);
    }
    yield* parser.next(lexeme);
    if (lexeme.trim()) objectEnded = json && lexeme === '}' && parser.stack.length === 2;
    if (lexeme !== CST.SCALAR && --budget.tokens < 0) {
      throw source.error(parser.offset, `the input is over the limit of ${MAX_TOKENS} YAML tokens`);
    }
    if (parser.stack.length > MAX_NESTING) throw source.error(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

function explain({ code, message, pos: [offset] }: YAMLError, text: string): string {
  const start = text.lastIndexOf('\n', offset) + 1;
  const [line = '', next = ''] = text.slice(start, offset + 1000).split('\n', 2);
  const indented = (character: string) => [line, next].some((each) => /^\s*/.exec(each)?.[0].includes(character));
  if (code === 'TAB_AS_INDENT' || (indented('\t') && !/^\s*\{/.test(text)))
    return 'YAML is indented with spaces, not tabs';
  if (indented('\u00a0') || /[-:]\u00a0/.test(line)) return NO_BREAK_SPACE;
  if (/^(<{7}|={7}|>{7})/.test(line)) return 'this is the marker of an unresolved merge conflict';
  if (line.startsWith('```')) return 'this is a Markdown fence, which is no part of the manifest';
  if (line.includes('{{')) return `not valid YAML: ${message}; is this a template that has yet to be rendered?`;
  if (code === 'BLOCK_AS_IMPLICIT_KEY' || code === 'MULTILINE_IMPLICIT_KEY') {
    return 'not valid YAML: check the indentation here and on the next line, and quote any value that holds ": "';
  }
  if (/^\s*\{/.test(text)) return `not valid JSON: ${message.slice(0, 200)}`;
  const advice = message.startsWith('Missing closing')
    ? '; if it is closed on a later line, indent that line more'
    : '';
  return `not valid YAML: ${message.slice(0, 200)}${advice}`;
}
