/** What the random queries never do, over the same tables. */
export const WRITTEN_QUERIES = {
  // A subquery in a branch that a row does not reach must not fail for that row.
  single: `select id, case when (select count(*) from b where b.x = a.x) = 1 then (select y from b where b.x = a.x) end as y from a`,
  argument: 'select id, case when x <> 1 then (select sum(b.y / (a.x - 1)) from b) else 0 end as n from a',
  uncorrelated: 'select id, case when exists (select from d) then (select 100 / count(*) from d) end as n from a',
  member: 'select id, case x when 1 then false else y in (select b.y / (a.x - 1) from b) end as found from a',
  fallback: `select id, coalesce((select max(id) from b where b.x = a.x having count(*) > 1), (select id from b where b.x = a.x)) as n from a`,
  grouped: 'select x, case when count(*) = 1 then (select id from a i where i.x = a.x) end as id from a group by x',
  reached: 'select id, case when x > 1 then (select y from b where b.x = a.x) end as y from a',

  // A sorted subquery passes its order on.
  collected: 'select x, array_agg(id) as ids from (select * from a order by y desc, -id) s group by x',
  top: 'with s as (select id, x from a order by n desc, id) select id from s where x > 0 limit 3 -- ordered',

  // Whole rows, as Kysely's jsonArrayFrom and jsonObjectFrom write them.
  children: `select id, (select coalesce(json_agg(agg), '[]') from (select id, s, n from b where b.x = a.x order by y, id) agg) as rows from a`,
  parent: 'select id, (select to_json(obj) from (select s, n from b where b.id = a.x) obj) as parent from a',
  padded: `select a.id, jsonb_agg(b order by b.id) as rows, count(b.*) from a left join b on b.x = a.x group by a.id`,
  both: "select row_to_json(a) as a, json_build_object('b', b) as b from a full join b on b.id = a.x",
  scalar: 'select id, e::int + 1 as e from a, jsonb_array_elements_text(jsonb_build_array(x, y)) e',
};
