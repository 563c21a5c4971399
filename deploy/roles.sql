-- Run once by a superuser, with psql 15 or later. Neither role is a superuser.
\getenv owner_password OWNER_PASSWORD
\getenv app_password APP_PASSWORD

-- Owns the tables: runs migrations and manages API keys.
CREATE ROLE afterword_owner LOGIN PASSWORD :'owner_password';
-- Serves and works. `afterword migrate --grant afterword_app` gives it its rights, table by table.
CREATE ROLE afterword_app LOGIN PASSWORD :'app_password';

CREATE DATABASE afterword OWNER afterword_owner;
REVOKE ALL ON DATABASE afterword FROM PUBLIC;
GRANT CONNECT ON DATABASE afterword TO afterword_app;
