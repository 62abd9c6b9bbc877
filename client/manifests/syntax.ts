/** From text to the syntax trees of its documents. JSON is read as YAML, so that its errors are located too. */
import { Composer, CST, Lexer, Parser, visit, type Document, type YAMLError } from 'yaml';
import { MAX_DEPTH } from '../../model/limits.js';
import { MAX_NESTING, MAX_TOKENS, type Budget } from './budget.js';
import type { SourceText } from './text.js';

export const TOO_DEEP = `this is nested too deeply; the limit for a JobSet is ${MAX_DEPTH} levels`;
export const NO_BREAK_SPACE = 'a no-break space (U+00A0) stands where YAML needs a plain space';

export function parseDocuments(source: SourceText, budget: Budget): Document.Parsed[] {
  const { tokens } = budget;
  if (/^\s*\/[/*]/.test(source.text))
    throw source.error(source.text.indexOf('/'), 'JSON has no comments, and those of YAML begin with #');
  const strict = compose(source, new Lexer(), budget);
  if (Array.isArray(strict)) return strict;
  budget.tokens = tokens;
  const lenient = compose(source, lenientLexer(), budget);
  if (Array.isArray(lenient)) return lenient;
  // The strict reading's error is the one near an unclosed quote or bracket. Any after the first are echoes of it.
  throw source.error(strict.pos[0], explain(strict, source.text));
}

function compose(source: SourceText, lexer: Lexer, budget: Budget): Document.Parsed[] | YAMLError {
  // Scalars, merges and repeated keys are left to values.ts, which treats them as kubectl does.
  const composer = new Composer({ schema: 'failsafe', merge: false, uniqueKeys: false });
  const documents: Document.Parsed[] = [];
  const errorOf = ({ errors }: { errors: YAMLError[] }) =>
    errors.find(({ code, message }) => !(code === 'MISSING_CHAR' && message.startsWith('Comments must be separated')));
  // The library makes an Error for each fault, and a file that is no YAML at all can hold one at every token.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    for (const document of composer.compose(tokensOf(source, lexer, budget), true, source.text.length)) {
      const error = errorOf(document);
      if (error) return fromOpeningQuote(error, document);
      if (document.contents?.range[0] !== document.contents?.range[1]) documents.push(document);
    }
    return documents;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** The library points to where it gave up looking for a closing quote, which may be the end of the file. */
function fromOpeningQuote(error: YAMLError, document: Document.Parsed): YAMLError {
  if (!error.message.startsWith('Missing closing')) return error;
  const [end] = error.pos;
  visit(document, {
    Scalar: (_key, { range, type }) => {
      if (range?.[1] === end && type?.startsWith('QUOTE')) error.pos[0] = range[0];
    },
  });
  return error;
}

/** Checks the limits token by token, before a tree that breaks them is built. */
function* tokensOf(source: SourceText, lexer: Lexer, budget: Budget): Generator<CST.Token> {
  const parser = new Parser();
  const json = /^\s*\{/.test(source.text);
  let objectEnded = false;
  for (const lexeme of lexer.lex(source.text)) {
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

type LexerStep = () => Generator<string, unknown>;
type LexerInside = { indentNext: number } & Record<'parseFlowCollection' | 'parseQuotedScalar', LexerStep>;

/**
 * kubectl ignores indentation within brackets and quotes. The library has no option for that, so this reaches into
 * its lexer; a test of the dialect fails if a new release moves these parts.
 */
function lenientLexer(): Lexer {
  const lexer = new Lexer();
  const inside = lexer as unknown as LexerInside;
  for (const name of ['parseFlowCollection', 'parseQuotedScalar'] as const) {
    const step = inside[name];
    inside[name] = function* () {
      const { indentNext } = inside;
      inside.indentNext = 0;
      const next = yield* step.call(inside);
      inside.indentNext = indentNext;
      return next;
    };
  }
  return lexer;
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
  return `not valid ${/^\s*\{/.test(text) ? 'JSON' : 'YAML'}: ${message.slice(0, 200)}`;
}
