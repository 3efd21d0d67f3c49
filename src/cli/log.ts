import { type Command, InvalidArgumentError } from 'commander'
import { UsageError } from '../errors.ts'
import { isDate } from '../time.ts'
import { action } from './action.ts'

const MAX_ENTRY_CHARS = 10_000

const EXAMPLES = `
Examples:
  lupa log "The crawler has moved to a new address."
  lupa log --date 2021-01-13 "$(cat old-entry.txt)"`

function dateOption(word: string): string {
  const date = word.trim()
  if (!isDate(date)) throw new InvalidArgumentError('Expected a day of the calendar as YYYY-MM-DD.')
  return date
}

function entryOf(words: readonly string[]): string {
  const text = words.join(' ').replaceAll(/\r\n?/g, '\n').trim()
  if (text === '') throw new UsageError('the entry is empty. Give its text in quotes.')
  if ([...text].length > MAX_ENTRY_CHARS) {
    throw new UsageError(`the entry has more than ${MAX_ENTRY_CHARS} characters. Split it into several.`)
  }
  return text
}

export function register(program: Command): void {
  program
    .command('log')
    .summary('write an entry in the logbook')
    .description(
      "Publish an entry of the operator's in /logbook.gmi and /atom.xml. It is plain text, and its first line is " +
        'its title. The names of capsules that have opted out are withheld when it is shown.',
    )
    .argument('<text...>', `the entry, of at most ${MAX_ENTRY_CHARS} characters`)
    .option('--date <YYYY-MM-DD>', 'its date, for carrying over an old logbook (default: today, in UTC)', dateOption)
    .addHelpText('after', EXAMPLES)
    .action(
      action(async ({ database }, words: string[], options: { date?: string }) => {
        const text = entryOf(words)
        const { addOperatorEntry } = await import('../db/statistics/logbook.ts')
        const { id, date } = await addOperatorEntry(await database(), text, options.date)
        process.stdout.write(`Wrote entry ${id} in the logbook, dated ${date}.\n`)
      }),
    )
}
