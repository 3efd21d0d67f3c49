import { expect, test } from 'vitest'
import { PageSurvey } from '../../src/census/page-survey.ts'
import { linesOf } from '../../src/gemini/gemtext.ts'
import { urlAt } from '../../src/gemini/url.ts'

function survey(...lines: string[]) {
  const page = new PageSurvey(urlAt('a.test', '/log/'), Date.parse('2027-03-01T23:00Z'))
  for (const line of linesOf(lines.join('\n'))) page.add(line)
  return { ...page.toRow(), posts: Object.fromEntries(page.posts) }
}

test.each([
  ['=> a 2021-03-04 First', { '/log/a': '2021-03-04' }],
  ['=>gemini://A.test:1965/a#top\t1990-01-01', { '/a': '1990-01-01' }],
  ['=> a 2027-03-02T10:00 Tomorrow', { '/log/a': '2027-03-02' }],
  ['=> a 2020-01-01\n=> a 2022-01-01\n=> a 2021-01-01\n=> a 2099-01-01', { '/log/a': '2022-01-01' }],
  ['=> a 2027-03-03\n=> b 1989-12-31\n=> c 2021-02-30\n=> d 2021-03-041', {}],
  ['=> a On 2021-03-04\n=> 2021-03-04\n2021-03-04 text\n```\n=> b 2021-03-04', {}],
  ['=> //b.test/ 2021-03-04\n=> //a.test:1966/ 2021-03-04\n=> https://a.test/ 2021-03-04', {}],
])('the posts of %j are %j', (text, posts) => {
  expect(survey(text).posts).toEqual(posts)
})

test('every link line counts under its scheme', () => {
  const targets = ['a', 'a', '/b:c', '//b.test', 'GEMINI://b.test', 'http://w', 'HTTPS://w', 'mailto:a', 'constructor:']
  expect(survey(...targets.map((target) => `=> ${target}`), '=>')).toMatchObject({
    geminiLinks: 5,
    webLinks: 2,
    gopherLinks: null,
    otherLinks: 2,
  })
})

const GERMAN = 'Am Abend saßen wir noch lange im Garten und sprachen über die Reise, die wir im Herbst machen wollen.'

test.each([
  ['de', [GERMAN]],
  ['de', ['# Welcome to my capsule', 'Made with love', '', `> ${GERMAN} ${GERMAN}`]],
  ['uk', ['Увечері ми ще довго сиділи в саду і говорили про подорож, яку хочемо здійснити восени.']],
  ['zh', ['2024年的秋天，我们在花园里坐了很久，谈论着将要开始的旅行。']],
  [null, ['# Welcome to my capsule']],
  [null, ['```', GERMAN, '```', `=> /a ${GERMAN}`]],
  [
    null,
    Array(20).fill('* 9f86d081884c7d659a2feaa0c55ad015 gemini://some.capsule.example/with/a/long/path ~~~ |\\_/|'),
  ],
])('the language is %s in %j', (language, lines) => {
  expect(survey(...lines).detectedLanguage).toBe(language)
})
