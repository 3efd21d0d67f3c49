import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { CENSUS_AGENTS, crawlDelay, findBan, findLodgerBan, lodgerScope } from '../../src/gemini/robots/match.ts'
import { hasDirectives, parseRobots } from '../../src/gemini/robots/parse.ts'
import { candidates } from '../../src/gemini/robots/rule-index.ts'
import { HUGE, RUNS, textOf } from './arbitraries.ts'

const isBarred = (text, path) => findBan(parseRobots(text), CENSUS_AGENTS, path) !== null

function expectVerdicts(_name, text, barred, allowed) {
  expect([...barred, ...allowed].filter((path) => isBarred(text, path))).toEqual(barred)
}

describe('the file', () => {
  it.each([
    ['CR alone', 'User-agent: *\rDisallow: /a\rDisallow: /b', ['/a', '/b'], ['/c']],
    ['a BOM', '\ufeffUser-agent: other\nDisallow: /a', [], ['/a']],
    ['blanks and capitals', ' USER-AGENT :\tLupa \r\n\tdisallow : /A \r\n', ['/A'], ['/a']],
    ['comments', '# Disallow: /a\nUser-agent: * # all\nDisallow: /b#c', ['/b'], ['/a']],
    ['no colons', 'User-agent *\nDisallow /a\nDisallow nothing', ['/a'], ['/nothing']],
    ['slips of the pen', 'Useragent: lupa\nDissallow: /a\nUser agent: other\nDisalow: /b', ['/a'], ['/b']],
    ['no leading slash', 'Disallow: a/\nDisallow: gemini://a.test/b', ['/a/', '/b'], ['/c/a/']],
    ['an empty rule', 'User-agent: *\nDisallow:\nUser-agent: other\nDisallow: /', [], ['/']],
    ['several agents', 'User-agent: lupa\n\nSitemap: /map\nUser-agent: other\n\nDisallow: /a', ['/a'], []],
    ['agents in a list', 'User-agent: indexer, researcher\nDisallow: /a', ['/a'], []],
    ['a version', 'User-agent: Lupa/1.0\nDisallow: /a', ['/a'], []],
    ['similar names', 'User-agent: lupa-two\nUser-agent: lup\nUser-agent: *bot\nUser-agent:\nDisallow: /', [], ['/']],
    ['a group with only a delay', 'User-agent: *\nCrawl-delay: 1\nUser-agent: other\nDisallow: /', [], ['/']],
    ['500 KiB of rules', `${'Disallow: /elsewhere\n'.repeat(25_000)}Disallow: /a`, ['/a'], ['/b']],
  ])('may have %s', expectVerdicts)

  it('loses no half of a rule where it is cut at 1 MiB', () => {
    const start = 'Disallow: /a\n#'.padEnd(1024 * 1024 - '\nDisallow: /'.length, '#')
    expectVerdicts('', `${start}\nDisallow: /b\n`, ['/a'], ['/c'])
  })

  it.each([
    ['', false],
    ['# Welcome\nAllow me to say: hello\n=> /a', false],
    ['User-agent: *\nDisallow:', true],
    ['Crawl-delay: 5', true],
  ])('%j has directives: %s', (text, expected) => {
    expect(hasDirectives(parseRobots(text))).toBe(expected)
  })
})

describe('a ban', () => {
  it.each([
    ['prefixes', 'Disallow: /a', ['/a', '/ab', '/a/b'], ['/', '/b/a']],
    ['the longest match', 'Allow: /a/b\nDisallow: /a\nDisallow: /a/b/c', ['/a', '/a/b/c'], ['/a/b']],
    ['Allow in a tie', 'Disallow: /a\nAllow: /a\nAllow: /b\nDisallow: /b', [], ['/a', '/b']],
    ['stars', 'Disallow: /*/x*y', ['/a/xy', '/a/b/x-y-'], ['/xy', '/a/yx']],
    ['the end', 'Disallow: *.mp3$\nDisallow: /$', ['/', '/a.mp3', '/a.mp3.mp3'], ['/a', '/a.mp3?x']],
    ['pieces that may not overlap', 'Disallow: /ab*ba$', ['/abba'], ['/aba']],
    ['queries', 'Disallow: /*?', ['/a?', '/?b'], ['/a%3F']],
    ['literal stars and dollars', 'Disallow: /a%2A\nDisallow: /b$c', ['/a*', '/b$c', '/b%24c'], ['/ax', '/b']],
    ['escapes', 'Disallow: /%7ea\nDisallow: /é b\nDisallow: /c%2fd', ['/~a', '/%C3%A9%20b', '/c%2Fd'], ['/c/d']],
    ['reserved characters', 'Disallow: /a:b%2B\nDisallow: /?c/', ['/a%3Ab+', '/?c%2F'], ['/%3Fc/']],
    ['the exception for robots.txt', 'Disallow: /', ['/'], ['/robots.txt']],
    ['each agent alone', 'User-agent: *\nDisallow: /a\nUser-agent: lupa\nAllow: /a/b', ['/a/b'], []],
    [
      'all groups of an agent',
      'Disallow: /a\nUser-agent: other\nAllow: /\nUser-agent: *\nAllow: /a/b',
      ['/a'],
      ['/a/b'],
    ],
  ])('follows %s', expectVerdicts)

  it('names the agent, the rule and its line', () => {
    const robots = parseRobots('# Hello\r\n\r\nUser-agent: indexer\r\ndisallow:/a*\r\n')
    expect(findBan(robots, ['*', 'indexer'], '/ab')).toEqual({ agent: 'indexer', rule: 'Disallow: /a*', line: 4 })
  })
})

describe('crawlDelay', () => {
  it.each([
    ['Crawl-delay: 2.5', 2.5],
    ['Crawl-delay: 0,5 seconds', 0.5],
    ['User-agent: *\nCrawl-delay: 9\nUser-agent: lupa\nCrawl-delay: 3', 9],
    ['User-agent: other\nCrawl-delay: 9', 0],
    ['Crawl-delay: -1\nCrawl-delay: soon', 0],
    ['Crawl-delay: 1e999', 30 * 86_400],
  ])('of %j is %d', (text, seconds) => {
    expect(crawlDelay(parseRobots(text), CENSUS_AGENTS)).toBe(seconds)
  })
})

describe('a lodger', () => {
  it.each([
    ['/~ann/', '/~ann/'],
    ['/~ann/a/~bob/', '/~ann/'],
    ['/~ann', '/~ann/'],
    ['/~ann?a/b', '/~ann/'],
    ['/users/ann/a', '/users/ann/'],
    ['/users/all.gmi', null],
    ['/~/a', null],
    ['/a/~ann/', null],
  ])('at %s has the scope %s', (path, scope) => {
    expect(lodgerScope(path)).toBe(scope)
  })

  it.each([
    ['Disallow: /a\nDisallow: /~ann/b', ['/~ann/a', '/~ann/b'], ['/~ann/c', '/a']],
    ['Disallow: /', ['/~ann/'], ['/~ann/robots.txt', '/~bob/', '/']],
    ['Disallow: /\nAllow: /a\nAllow: /~ann/b', ['/~ann/c'], ['/~ann/a', '/~ann/b']],
    ['Allow: /\nDisallow: /~ann/a', ['/~ann/a'], ['/~ann/b']],
  ])('with %j bars %j', (text, barred, allowed) => {
    const isBarredByAnn = (path) => findLodgerBan(parseRobots(text), CENSUS_AGENTS, '/~ann/', path) !== null
    expect([...barred, ...allowed].filter(isBarredByAnn)).toEqual(barred)
  })
})

describe('for any input', () => {
  it('the rules can be stored as jsonb', () => {
    const text = textOf('\nUser-agent:', '\nDisallow:', '\nCrawl-delay:', '\r', '*', '$', '%', '#', '9', '\0', '\ud800')
    const isStorable = (one) => {
      const json = JSON.stringify(parseRobots(one))
      expect(JSON.parse(json)).toEqual(parseRobots(one))
      expect(json).not.toContain('\\u')
    }
    fc.assert(fc.property(text, isStorable), RUNS)
  })

  it('a pattern matches what the same regular expression does', () => {
    const rooted = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 }).map((rest) => `/${rest}`)
    const agrees = (pattern, end, path) => {
      const expression = new RegExp(`^${pattern.replaceAll('*', '.*')}${end}`)
      expect(isBarred(`Disallow: ${pattern}${end}`, path)).toBe(expression.test(path))
    }
    fc.assert(fc.property(rooted('a', 'b', '*'), fc.constantFrom('', '$'), rooted('a', 'b'), agrees), RUNS)
  })

  it('a long file gives the same verdicts once it is indexed', () => {
    const word = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 7 })
    const rule = fc.tuple(fc.constantFrom('Allow: ', 'Disallow: '), word('a', 'b', '/', '*', '$'))
    const paths = fc.array(word('a', 'b', '/'), { minLength: 40, maxLength: 40 })
    const padding = Array.from({ length: 101 }, (_, n) => `Disallow: /padding${n}`)
    const judge = (robots, path) => [
      findBan(robots, ['*'], `/${path}`),
      findLodgerBan(robots, ['*'], '/~a/', `/~a/${path}`),
    ]
    const agrees = (rules, some) => {
      const lines = rules.map((parts) => parts.join(''))
      const [short, long] = [lines, [...lines, ...padding]].map((all) => parseRobots(all.join('\n')))
      expect(some.map((path) => judge(long, path))).toEqual(some.map((path) => judge(short, path)))
    }
    fc.assert(fc.property(fc.array(rule), paths, agrees), { ...RUNS, numRuns: 200 })
  })

  it('a path is tried on few of the rules of a huge file', () => {
    const [{ rules }] = parseRobots(Array.from({ length: 40_000 }, (_, n) => `Disallow: /*p${n}x`).join('\n')).groups
    const tried = Array.from({ length: 100 }, (_, n) => candidates(rules, `/a/p${n * 397}x`).length)
    expect(Math.max(...tried.slice(50))).toBeLessThan(100)
  })

  it('wildcards never backtrack', () => {
    expectVerdicts('', `Disallow: /${'*a'.repeat(400)}*b$`, [`/${'a'.repeat(1000)}b`], [`/${'a'.repeat(399)}b`])
    expectVerdicts('', `Disallow: /${'*a'.repeat(400)}*b`, [], [`/${'a'.repeat(1000)}`])
  })

  it.each([' ', '\r', '*', '$', ',a', '\nAllow:/', '\nUser-agent:a'])('a flood of %j costs linear work', (piece) => {
    for (const field of ['User-agent', 'User-agent:', 'Allow:/']) {
      const flood = `Disallow: /a\n${field}${piece.repeat(HUGE / 2 / piece.length)}x`
      expect(isBarred(flood, '/a')).toBe(true)
    }
  })
})
