"""SQLAlchemy: reflection, DDL and the ORM."""

import pytest
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship


class Base(DeclarativeBase):
    pass


class Garden(Base):
    __tablename__ = "gardens"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(sa.String(20), unique=True)
    plants: Mapped[list["Plant"]] = relationship(cascade="all, delete-orphan", order_by="Plant.height")


class Plant(Base):
    __tablename__ = "plants"
    id: Mapped[int] = mapped_column(sa.Identity(), primary_key=True)
    garden: Mapped[int] = mapped_column(sa.ForeignKey("gardens.id"), index=True)
    height: Mapped[float]


def engine(database, driver="psycopg"):
    return sa.create_engine(database.url(f"postgresql+{driver}"), poolclass=sa.NullPool)


def reflect(database):
    """All that the inspector can tell, as text, since its types do not compare equal."""
    inspector = sa.inspect(engine(database))
    facts = ["columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints"]
    found = {fact: sorted(getattr(inspector, f"get_multi_{fact}")().items()) for fact in [*facts, "table_comment"]}
    found |= {kind: sorted(getattr(inspector, f"get_{kind}_names")()) for kind in ["schema", "view", "sequence"]}
    return {name: repr(value) for name, value in found.items()}


def test_reflection_finds_what_it_does_on_postgresql(library, postgres, library_sql):
    postgres.psql(library_sql)
    assert reflect(library) == reflect(postgres)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_the_orm_creates_fills_queries_and_drops_its_tables(empty, driver):
    database = engine(empty, driver)
    Base.metadata.create_all(database)
    with Session(database) as session:
        session.add(Garden(name="walled", plants=[Plant(height=2.5), Plant(height=0.5)]))
        session.add(Garden(name="100% wild", plants=[Plant(height=1.0)]))
        session.commit()

        tallest = sa.select(Garden.name, sa.func.max(Plant.height)).join(Garden.plants).group_by(Garden.name)
        assert sorted(session.execute(tallest).all()) == [("100% wild", 1.0), ("walled", 2.5)]
        wild = session.scalars(sa.select(Garden).where(Garden.name.contains("%", autoescape=True))).one()
        session.delete(wild)
        session.commit()
        assert [plant.height for plant in session.scalars(sa.select(Garden)).one().plants] == [0.5, 2.5]
    Base.metadata.drop_all(database)
    assert sa.inspect(database).get_table_names() == []
