create table users (
  id integer generated always as identity primary key,
  email text not null,
  password text not null,
  city text,
  status text not null default 'active',
  balance numeric(12, 2) not null default 0,
  revision integer not null default 1
);

-- whereRows needs the old row to see that a user has left the filter.
alter table users replica identity full;
