// The ways in which spreadsheets write dates and numbers. Each reads a cell, or gives undefined.

import { isDate } from '../../time.ts'

const TIME_OF_DAY = /[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M|Z| UTC|\+00(:?00)?)?$/i
const YEAR_FIRST = /^(?<year>\d{4})([-/.])(?<month>\d\d?)\2(?<day>\d\d?)$/
const DAY_FIRST = /^(?<day>\d\d?)([-/.])(?<month>\d\d?)\2(?<year>\d{4})$/
/** Nobody writes this with dots. */
const MONTH_FIRST = /^(?<month>\d\d?)([-/])(?<day>\d\d?)\2(?<year>\d{4})$/

function dates(yearLast: RegExp) {
  return (text: string): string | undefined => {
    const bare = text.replace(TIME_OF_DAY, '')
    const { year = '', month = '', day = '' } = (YEAR_FIRST.exec(bare) ?? yearLast.exec(bare))?.groups ?? {}
    const date = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`
    return isDate(date) ? date : undefined
  }
}

export const DATE_NOTATIONS = [dates(DAY_FIRST), dates(MONTH_FIRST)]

function numbers(decimalMark: string, groupMark: string) {
  const digits = `\\d+|[1-9]\\d{0,2}(?:[${groupMark}\\s'’]\\d{3})+`
  const form = new RegExp(`^(${digits})(?:[${decimalMark}](\\d+))?(?:e\\+?(\\d+))?$`, 'i')
  return (text: string, isCount: boolean): number | undefined => {
    const [, whole, fraction = '', exponent = '0'] = form.exec(text) ?? []
    // A spreadsheet that writes 1.23E+11 has lost the other digits.
    if (whole === undefined || Number(exponent) > fraction.length) return undefined
    // A count may be written 415.0, but 415.000 is a thousand times as much.
    if (isCount && !/^0{0,2}$/.test(fraction.slice(Number(exponent)))) return undefined
    const number = Number(`${whole.replaceAll(/\D/g, '')}.${fraction}e${exponent}`)
    return number <= Number.MAX_SAFE_INTEGER ? number : undefined
  }
}

export const DECIMAL_POINT = numbers('.', ',')
export const DECIMAL_COMMA = numbers(',', '.')
