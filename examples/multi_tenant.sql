-- A help desk that keeps every customer's tickets in one table, and lets each customer see only its own.
-- Run with: bennu sql examples/multi_tenant.sql

-- The first key column is the tenant. UNIQUE and the index hold within each tenant.
CREATE TABLE tickets (
    tenant    TEXT,
    id        INT,
    reference TEXT UNIQUE,
    status    TEXT DEFAULT 'open',
    subject   TEXT,
    staff.note TEXT,
    PRIMARY KEY (tenant, id)
) MULTI_TENANT = true, VERSIONS = 10;

CREATE INDEX by_status ON tickets (status) INCLUDE (subject);

-- One view serves every tenant, and shows each its own rows.
CREATE VIEW open_tickets AS SELECT id, subject FROM tickets WHERE status = 'open';

-- An application that is trusted names the tenant for each request. The column is then filled in and left out of *.
SET bennu.tenant_id = 'acme';
INSERT INTO tickets (id, reference, subject) VALUES (1, 'A-1', 'The anvil is late'), (2, 'A-2', 'The rocket is early');
UPSERT INTO tickets (id, status, note) VALUES (2, 'closed', 'Refunded');

SET bennu.tenant_id = 'globex';
INSERT INTO tickets (id, reference, subject) VALUES (1, 'A-1', 'The hammock is torn');
SELECT * FROM tickets;

-- With no tenant, the operator sees them all.
RESET bennu.tenant_id;
SELECT tenant, status, count(*) FROM tickets GROUP BY 1, 2 ORDER BY 1, 2;

-- A customer who connects directly gets a role that is tied to its tenant: logged in as it, nothing changes the setting.
-- The grant names the default family, "0", and so leaves out what the staff write.
CREATE ROLE customers;
GRANT SELECT (id, "0".*), INSERT (id, reference, subject) ON tickets TO customers;
GRANT SELECT ON open_tickets TO customers;
CREATE ROLE acme LOGIN PASSWORD 'choose another' TENANT 'acme' IN ROLE customers;

SET ROLE acme;
INSERT INTO tickets (id, reference, subject) VALUES (3, 'A-3', 'The magnet is too strong');
SELECT * FROM open_tickets ORDER BY id;

-- The past is the tenant's own too.
SELECT _version, status FROM versions('tickets') WHERE id = 2 ORDER BY _version;
RESET ROLE;
