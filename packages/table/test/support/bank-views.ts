export const BANK_VIEWS = {
  cities: `select b.city, sum(a.balance) as balance, count(*) as accounts
    from accounts a left join branches b on b.id = a.branch group by b.city`,
  richest: 'select id, balance from accounts order by balance desc, id limit 10',
  // It has no key, and its rows repeat.
  overdrawn: 'select branch from accounts where balance < 0',
};
