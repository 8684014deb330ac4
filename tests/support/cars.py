"""A small file for the tests of the commands."""

CARS = """\
vin,make,price,year,zip,sold,repair
001,audi,9000,2015,01234,true,clutch
002,bmw,12000,2018,10115,false,brakes
003,audi,9500,2012,10115,true,none
004,honda,,2020,20095,false,clutch
"""
