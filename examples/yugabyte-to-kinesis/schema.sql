-- It keeps the default replica identity, CHANGE: an update carries the changed columns, and a delete the key alone.
create table users (
  id integer primary key,
  name text not null,
  city text,
  visits integer not null default 0
);
