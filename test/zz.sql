set client_min_messages=warning;
create function j(q text) returns text language plpgsql as $$
declare v text; p jsonb; e text;
begin
 begin v := compare(q, ordered=>false); v := compare(q, ordered=>false); p := plan_of(q,'ANALYZE, VERBOSE');
 exception when others then v := 'ERR '||sqlerrm; 
   begin perform stock_rows_of(q,false); v := v||' <<<<< STOCK OK'; exception when others then v := v||' / stock: '||sqlerrm; end;
   return v || ' :: ' || left(q,150); end;
 return concat(v, ' | ', case when p @? '$.**.Joins' then 'J' end, ' ', jsonb_path_query_first(p,'$.**."Plan Note"'), ' ', (select string_agg(reason,';') from gpucount_explain(q)), ' :: ', left(q,150));
end $$;
create type mood as enum ('a','b','c'); create type pair as (a int, b numeric); create domain posint as int check (value>0); create domain nn as text not null;
create table u as select n id, n::oid o, n::money m, ('n'||n)::name nm, ('n'||n) tx, row(n,n)::pair p, to_jsonb(n) jb, n::posint d, ('10.0.0.'||n)::cidr ip, int4range(n,n+1) r, (time '0:00'+n*interval '1min')::timetz tz, timestamptz '2025-01-01'+n*interval '1 day' ts, ('n'||n)::nn nn, n%3 k, ('n'||n) collate "POSIX" px, ('n'||n)::char(8) c8, n::bit(8) bt from generate_series(1,100) n;
alter table u add primary key(id);
create table t as select g id, n, n::oid o, n::money m, ('n'||n)::name nm, ('n'||n) tx, row(n,n*1.0)::pair p, to_jsonb(n*1.0) jb, n::posint d, ('10.0.0.'||n)::inet ip, int4range(n,n+1) r, (time '0:00'+n*interval '1min')::timetz tz, timestamptz '2025-01-01'+n*interval '1 day' ts, (array['a','b'])[1+g%3]::mood md, g%2=0 b, g%4 k, ('n'||n) collate "C" cx, case when g%2=0 then n::text else 'x' end s, ('n'||n)::char(5) c5, n::bit(8) bt, repeat(md5(g::text),3) big from (select g, nullif(g%130,0) n from generate_series(1,3000) g) x;
create table moods as select md, md::text l, md='a' b from unnest(enum_range(null::mood)) md;
create table par (like u); create table kid () inherits (par); insert into par select * from u where id<50; insert into kid select * from u where id>=50; alter table par add primary key(id);
create temp table tmp as table u; create unlogged table ul as table u; create materialized view mv as table u;
create extension postgres_fdw;
do $$ begin execute format('create server s foreign data wrapper postgres_fdw options (host %L, dbname ''postgres'')', current_setting('unix_socket_directories')); end $$;
create user mapping for current_user server s; create foreign table fu (id int, k int) server s options (table_name 'u');  create foreign table ft (id int, n int) server s options (table_name 't');
create table pt (like t) partition by hash(n); create table pt0 partition of pt for values with (modulus 2, remainder 0); create table pt1 partition of pt for values with (modulus 2, remainder 1); insert into pt table t;
create table pu (like u including indexes) partition by hash(id); create table pu0 partition of pu for values with (modulus 2, remainder 0); create table pu1 partition of pu for values with (modulus 2, remainder 1); insert into pu table u;
create table mixed (id int, n int) partition by range(id); create table m0 partition of mixed for values from (0) to (100000); insert into mixed select id,n from t; create table rem as select id+100000 id, n from t; create foreign table m1 partition of mixed for values from (100000) to (maxvalue) server s options (table_name 'rem');
vacuum analyze;
select j(format('select u.k, count(*) from t left join u on %s group by 1', c)) from unnest(array['t.o=u.o','t.n=u.o','t.m=u.m','t.nm=u.nm','t.nm=u.tx','t.tx=u.nm','t.p=u.p','t.jb=u.jb','t.d=u.d','t.n=u.d','t.ip=u.ip','t.r=u.r','t.tz=u.tz','t.ts=u.ts','t.ts::date=u.ts','t.tx=u.nn','t.cx=u.px','t.c5=u.c8','t.c5=u.tx','t.bt=u.bt','(t.n,t.k)=(u.id,u.k)','(t.p).a=(u.p).a','t.n is not distinct from u.id','t.n=u.id or t.k=u.id','t.n in (u.id)','case when t.b then t.s::int end=u.id', 't.s::int=u.id','t.n=u.id and false','t.n=u.id and u.id=5','t.n=u.id and t.n=5', 't.n=u.id and null','t.n=u.id and u.k in (select k from t where id<2)','t.n=u.id and exists(select from moods where length(l)=t.k)']) c;
select j(q) from unnest(array[
'select l, count(*) from t join moods using (md) group by 1',
'select l, count(*) from t join moods on t.b=moods.b and l<>''c'' group by 1',
'select count(u), count(u.*) from t left join u on u.id=t.n',
'select count(t.*), count(t.big) from u left join t on u.id=t.n and t.n<50',
'select count(t.big), max(u.nn), count(distinct u.d) from u left join t on u.id=t.n and t.n<50',
'select count(*), max(u.nn||t.tx), sum(u.d+t.k) from t left join u on u.id=t.n',
'select sum(100/(t.n-120)), sum(10/(u.id-3)) filter (where u.id<>3) from t join u on u.id=t.n',
'select sum(10/u.k) from t join u on u.id=t.n where u.k>0',
'select sum(10/u.k) from t join u on u.id=t.n and t.n%3>0',
'select sum(10/u.k) from t join u on u.id=t.n',
'select count(*) from t join u on u.id=t.s::int where t.b',
'select count(*) from u left join t on u.id=t.s::int and t.b',
'select count(*) from u left join t on u.id=t.n and t.b and 10/(t.k-1)>0',
'select x.k,count(*) from t join par x on x.id=t.n group by 1',
'select x.k,count(*) from t join only par x on x.id=t.n group by 1',
'select x.id,x.k,count(*) from t join par x on x.id=t.n group by 1',
'select x.k,count(*) from t join tmp x on x.id=t.n join ul on ul.id=x.k join mv on mv.id=ul.id+1 group by 1',
'select x.k,count(*) from t join fu x on x.id=t.n group by 1',
'select x.k,count(*) from ft t join fu x on x.id=t.n group by 1',
'select x.k,count(*) from ft t join u x on x.id=t.n group by 1',
'select x.k,count(*) from mixed t join u x on x.id=t.n group by 1',
'select x.k,count(*), count(t.id) from u x left join mixed t on x.id=t.n and t.n<9 group by 1',
'select x.k,count(*) from t left join (fu x join fu y on x.k=y.id) on x.id=t.n group by 1',
'select x.k,count(*) from t join u x tablesample bernoulli(50) repeatable(1) on x.id=t.n group by 1',
'select count(*) from t where (n,k) not in (select id,nullif(k,0) from u)',
'select count(*) from t where (n,k) in (select id,nullif(k,0) from u)',
'select count(*) from t where tx not in (select tx from u) and n <> all (select id+20 from u)',
'select count(*) from t join u on u.id=t.n where u.k not in (select id from u where id<2)',
'select count(*) from u where id not in (select n from t where n<50)',
'select count(*) from t where n > all (select id from u)',
'select n in (select id from u), count(*) from t group by 1',
'select count(*) from t where exists (select from u where u.id=t.n and exists (select from moods where length(l)=u.k))',
'select count(*) from t where exists (select from u where u.id=t.n and not exists (select from u v where v.id=t.k))',
'select count(*) from t where n in (select id from u where k in (select k from t where id<2))',
'select count(*) from t a where id in (select id from t)',
'select count(*) from u a where id in (select id from u where k=1) and exists (select from t where n=a.id)',
'select s.c, count(*) from t join (select n, count(*) c from pt group by 1) s using (n) group by 1',
'select s.c, count(*) from t join (select n, count(*) c from t group by 1 having count(*)>23) s using (n) group by 1',
'select s.k, count(*) from t join (select distinct on (n) n, k from t order by n, id) s using (n) group by 1',
'select s.k, count(*) from t join (select n, k, row_number() over (partition by n order by id) r from t) s on s.n=t.n and s.r=1 group by 1',
'select (s.r).f1, count(*) from t join (select id, row(k,id) r from u offset 0) s on s.id=t.n group by 1',
'select (s.p).a, count(*) from t join (select id, p from u offset 0) s on s.id=t.n group by 1',
'select count(*) from t, (select max(id) m from u) s where t.n=s.m',
'select count(*) from t, (select avg(id) m from u) s where t.n>s.m',
'select s.x, count(*) from t left join (select 1 x) s on t.k=1 group by 1',
'select s.x, count(*) from t left join (select 1 x) s on t.k=s.x join u on u.id=t.n group by 1',
'select s.x, count(*) from t left join (select 1 x) s on true join u on u.id=t.n+s.x group by 1',
'select s.x, count(*) from t left join (select 1 x) s on false join u on u.id=t.n group by 1',
'select s.x, count(*) from t join u on u.id=t.n, lateral (select t.k+u.k x) s group by 1',
'select s.x, count(*) from t left join lateral (select t.k+u.k x, u.id from u) s on s.id=t.n group by 1',
'select s.x, count(*) from t left join u on u.id=t.n left join lateral (select coalesce(u.k,7) x) s on true group by 1',
'select s.x, count(*) from t left join u on u.id=t.n left join lateral (select u.k x, v.id from u v) s on s.id=t.k group by 1',
'select distinct u.k, t.b from t left join u on u.id=t.n',
'select count(*) from (select distinct u.k, t.b from t left join u on u.id=t.n) s',
'select c,count(*) from (select u.id,count(t.id) c from u left join t on u.id=t.n group by 1) s group by 1',
'select k,count(*) from t join (select id n from u) u using(n) group by cube(1) having (select true)',
'with recursive r(n) as (select 1 union all select n+1 from r where n<9) select count(*) from t join r using(n)',
'with recursive r(n) as (select 1 union all select (select count(*)::int from t join u on u.id=t.n where u.k=r.n%3)+n from r where n<5000) select n from r',
'select count(*) from t join unnest(array[1,2,null]) x on x=t.n',
'select count(*) from t join json_to_recordset(''[{"n":1}]'') x(n int) using (n)',
'select count(*) from t join pg_type x on x.oid=t.o',
'select u.k, count(*) from t right join u on u.id=t.n left join u v on v.id=t.k join moods on length(l)=u.k and moods.b group by 1',
'select u.k, count(*), count(t.id) from moods left join u on length(l)=u.id and moods.b left join t on t.n=u.id group by 1',
'select u.k, count(*), count(v.id) from u left join (t join u v on v.id=t.k) on t.n=u.id group by 1',
'select u.k, count(*), count(v.id) from u left join t on t.n=u.id left join u v on v.id=t.k group by 1',
'select u.id, count(a.id), count(b.id) from u left join t a on a.n=u.id left join pt b on b.n=u.id group by 1',
'select count(*) from u left join t on t.n=u.id and t.n<50 where t.id is null',
'select count(*) from t '||(select string_agg(format('join u u%s on u%1$s.id=t.n+%1$s', g),' ') from generate_series(1,13) g),
'select count(*) from t where '||(select string_agg(format('n+%s in (select id from u)', g),' and ') from generate_series(1,13) g)
]) q;
set enable_partitionwise_join=on; set enable_partitionwise_aggregate=on;
select j(q) from unnest(array['select pu.id, pu.k, count(*) from pt join pu on pu.id=pt.n group by 1','select pu.k, count(pt.id) from pu left join pt on pu.id=pt.n group by 1', 'select b.k,count(*) from t left join (pu a join pu b on a.id=b.id) on a.id=t.n group by 1']) q;
create table out1 as select u.k,count(*) from t join u on u.id=t.n group by 1; insert into out1 select u.k,count(*) from t join u on u.id=t.n group by 1; update out1 set count=count+(select count(*) from t join u on u.id=t.n where u.k=out1.k); table out1;
with d as (delete from tmp where id<5 returning id) select count(*) from t join d on d.id=t.n;
explain (analyze, costs off, timing off) select u.id, u.tx, count(t.id) from u left join t on t.n=u.id and t.k>u.k where u.k>0 and coalesce(t.k,0)+u.k>1 group by u.id;
