/**
 * Compiles one object literal for a table. That is several times faster than assigning columns in a loop, and wide rows
 * stay out of the engine's dictionary mode. Names enter the code only as JSON strings.
 *
 * `codeOf` writes a field's expression, which may use the parameters and the variable that holds the field's `parse`.
 */
export function compileRow<Field extends { readonly name: string; readonly parse: unknown }, Compiled>(
  fields: readonly Field[],
  parameters: string,
  codeOf: (field: Field, parser: string) => string,
): Compiled {
  const properties = fields.map((field, i) => {
    // In a literal, only the computed form of `__proto__` makes a property.
    const property = field.name === '__proto__' ? '["__proto__"]' : JSON.stringify(field.name);
    return `${property}: ${codeOf(field, `parse${i}`)}`;
  });
  const body = `return (${parameters}) => { let cell; return { ${properties.join(', ')} }; };`;
  return new Function(...fields.map((_, i) => `parse${i}`), body)(...fields.map(({ parse }) => parse));
}
