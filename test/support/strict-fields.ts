// Types end at SQL and at templates, where a renamed field would quietly be `undefined`. In tests it throws.
// The libraries are patched through mocks so that only the tests that use them load them.
import { vi } from 'vitest'

/** A row throws when src/ reads a column that the statement did not give. */
vi.mock('pg', async (importOriginal) => {
  const pg = await importOriginal()
  const strictRow = new Proxy(
    {},
    {
      get(plain, name, row) {
        if (name in plain || typeof name === 'symbol' || name === 'then' || name === 'toJSON') return plain[name]
        const error = new Error(`no column "${name}" among ${Object.keys(row).join(', ')}`)
        if (/\/src\/.*\.ts/.test(error.stack.split('\n')[2])) throw error
      },
    },
  )
  const { query } = pg.default.Client.prototype
  pg.default.Client.prototype.query = async function (...values) {
    const result = await query.apply(this, values)
    for (const row of result?.rows ?? []) Object.setPrototypeOf(row, strictRow)
    return result
  }
  return pg
})

/** A helper, `#if` and `#each` among them, throws when it is given a missing field. A view says "none" with null. */
vi.mock('handlebars', async (importOriginal) => {
  const library = await importOriginal()
  const strict = (name, helper) =>
    function (...values) {
      const { loc } = values.at(-1)
      if (values.includes(undefined)) throw new Error(`line ${loc?.start.line}: "${name}" is given a missing field`)
      return helper.apply(this, values)
    }
  const create = () => {
    const handlebars = library.default.create()
    const register = handlebars.registerHelper.bind(handlebars)
    handlebars.registerHelper = (own) => {
      for (const [name, helper] of Object.entries({ ...handlebars.helpers, ...own })) {
        // `print` refuses a missing field by itself.
        register(name, name === 'print' ? helper : strict(name, helper))
      }
    }
    return handlebars
  }
  // The library itself stays as it is, since a worker may run this again for its next file.
  return { ...library, default: { ...library.default, create } }
})
